"""Data sets, splits, fitting, export and evaluation."""
