"""The steps from samples to alarms. None of them touches a socket, clock, file or thread."""
