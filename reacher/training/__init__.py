"""`train`: a run from its request to its finished folder."""
