"""What every job stands on: settings, the run folder, Ray, and reading and writing tables."""
