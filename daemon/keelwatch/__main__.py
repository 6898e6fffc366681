"""`python -m keelwatch`."""

from keelwatch.cli.app import main

main()
