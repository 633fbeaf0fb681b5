"""Charts and videos."""
