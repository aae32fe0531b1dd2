"""A classifier of pairs, on the clustering transformer."""
