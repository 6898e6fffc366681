"""Decoders of vessels' buses. None does any I/O, so each serves an adapter and a log alike."""
