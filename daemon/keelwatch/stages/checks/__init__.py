"""Sensor checks: on each raw sample, on each window, and between channels."""
