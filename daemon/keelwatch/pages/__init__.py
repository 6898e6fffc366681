"""What the console and the reports share: the page, its style, and the data behind its plots."""
