"""Things outside the fly."""
