# microfly's own thresholds. Each is a fraction of neurons that fire, summed over the two sides.
least_odour: 0.008  # The robot walks only if this fraction of projection neurons fires.
odour_span: 0.04  # It takes this much more to reach full speed.
weak_odour: 0.02  # Below this, the turn fades.
full_descending: 0.0006  # Full speed also needs this fraction of descending neurons.
