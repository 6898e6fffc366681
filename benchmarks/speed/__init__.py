"""Speed beside the alternatives. `make bench` runs every part, as docs/speed.md reports them."""
