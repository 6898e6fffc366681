"""The five published methods beside their papers. `python -m benchmarks.methods` runs them."""
