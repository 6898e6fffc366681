"""What outlasts the process: the alarm journal and the black box."""
