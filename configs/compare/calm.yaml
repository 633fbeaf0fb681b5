defaults:
  - /preset@settings.calm: calm
