"""A synthetic economy with known truth, for the demo and the tests."""
