"""`import_model`: a stock SB3 model as a run."""
