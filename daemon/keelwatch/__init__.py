"""Keelwatch: onboard condition monitoring for ships and AUVs."""
