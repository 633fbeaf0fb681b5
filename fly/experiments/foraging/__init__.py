"""A fly lives on a table, where it looks for food, eats and digests.

There are two experiments. In `forage` and `forage_trial` a hungry fly walks to food once. In `day`,
`day_trial` and `day_figures` a fly lives for minutes. `settings` has the settings that both share.

Read `forager` for the decoder and `tabletop` for the world. The world's parts are `gut` for
digestion and hunger, `goals` for where the fly wants to go, and `threats` for the swatter.
"""
