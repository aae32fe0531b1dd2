"""Reference solutions, written to be read and forked."""
