"""A simulated job that writes real rings, for a collector to read in simulated time."""
