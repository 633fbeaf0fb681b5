# Shiu et al.'s model as it is. A preset lists any number of rules of each kind.
silence: null
activate: []
scale: []
sign: []
gap: []
adaptation: []
