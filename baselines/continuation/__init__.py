"""Reference solutions of the continuation task."""
