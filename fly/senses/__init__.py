"""From the world and the body to the firing rates of sensory neurons."""
