"""One spelling for each transmitter and side."""

INHIBITORY = ("gaba", "glutamate", "histamine")

SPELLINGS = {
    "transmitter": {
        "acetylcholine": ("ach", "cholinergic"),
        "gaba": ("gabaergic",),
        "glutamate": ("glu", "glut", "glutamatergic"),
        "histamine": ("ha", "his", "hist", "histaminergic"),
        "dopamine": ("da", "dop", "dopaminergic"),
        "serotonin": ("ser", "5ht", "5-ht", "serotonergic"),
        "octopamine": ("oa", "oct", "octopaminergic"),
    },
    "side": {
        "left": ("l", "lhs"),
        "right": ("r", "rhs"),
        "center": ("c", "m", "centre", "middle", "midline"),
    },
}


def standard(column: str, word: str) -> str:
    """`word` in lower case and, if `column` has a usual spelling for it, in that."""
    word = word.lower()
    usual = (name for name, others in SPELLINGS.get(column, {}).items() if word in others)
    return next(usual, word)
