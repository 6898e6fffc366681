"""The live console: a web page for a running service, from a process of its own."""
