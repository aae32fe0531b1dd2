"""Turn detector files into competition bundles."""
