"""Studies: expand a grid, run it on an executor, and aggregate over seeds."""
