"""The `keelwatch` command."""
