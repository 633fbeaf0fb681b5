"""A fly lives on a table, where it looks for food, eats and digests."""
