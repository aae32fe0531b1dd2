"""Bundles of the continuation task."""
