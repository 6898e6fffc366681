"""The stages wired together: inputs in, events out."""
