"""The live shell around the engine: sockets, ticks, the watchdog and the host's health."""
