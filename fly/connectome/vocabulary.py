"""One spelling for each transmitter, side and common column."""

INHIBITORY = ("gaba", "glutamate", "histamine")

# What the releases call the annotations that all connectomes share here.
COLUMNS = {
    "cell_type": "type",
    "primary_type": "type",
    "super_class": "superclass",
    "cell_class": "class",
    "cell_sub_class": "subclass",
    "sub_class": "subclass",
    "top_nt": "transmitter",
    "nt_type": "transmitter",
    "consensus_nt": "transmitter",
    "neurotransmitter_predicted": "transmitter",
}

SPELLINGS = {
    "transmitter": {
        "acetylcholine": ("ach", "cholinergic"),
        "gaba": ("gabaergic",),
        "glutamate": ("glu", "glut", "glutamatergic"),
        "histamine": ("ha", "his", "hist", "histaminergic"),
        "dopamine": ("da", "dop", "dopaminergic"),
        "serotonin": ("ser", "5ht", "5-ht", "serotonergic"),
        "octopamine": ("oa", "oct", "octopaminergic"),
        "tyramine": ("tyr", "tyraminergic"),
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
