"""Results in; tables, plots, pages and videos out. Nothing here runs a simulation."""
