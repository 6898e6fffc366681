"""Bundles, the back ends that run them, and batching across monitors."""
