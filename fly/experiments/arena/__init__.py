"""A circuit of rate neurons flies a point through an arena."""
