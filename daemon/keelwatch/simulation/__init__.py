"""A small physical simulation of an AUV, for the demo and for tests that need hours of data."""
