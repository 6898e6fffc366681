"""Alarms in the terms of other systems. Each outlet is a process, and a client like any other."""
