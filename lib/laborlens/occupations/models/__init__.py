"""Models that give an answer a probability for each code. Each module has a `load`."""
