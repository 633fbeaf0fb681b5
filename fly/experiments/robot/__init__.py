"""A connectome steers a walking robot toward a smell."""
