"""Reference solutions to the clustering task."""
