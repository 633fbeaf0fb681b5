# microfly's own, in shares of the neurons that fire, summed over the two sides.
least_odour: 0.008  # of projection neurons, for any drive...
odour_span: 0.04  # ...and so much more for all of it
weak_odour: 0.02  # below this, the turn fades
full_descending: 0.0006
