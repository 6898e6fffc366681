"""Strict, frozen descriptions of what to watch (a pipeline) and what was learned (a model)."""
