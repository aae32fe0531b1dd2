"""Reference solutions of the energy task."""
