"""One file for each architecture, with the shared layers written once."""
