"""Make clustering bundles."""
