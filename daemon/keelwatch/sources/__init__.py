"""Where samples come from: one file for each log format or protocol."""
