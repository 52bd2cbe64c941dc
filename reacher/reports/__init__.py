"""Results in; tables, plots, pages, videos and exported files out."""
