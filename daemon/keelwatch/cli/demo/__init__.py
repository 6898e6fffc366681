"""The demo: a story, the processes that play it, and the screen that shows it."""
