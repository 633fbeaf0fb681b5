"""The page of the live view. It needs the extra `live`, which installs viser."""
