"""A transformer that scores whether two hits belong to one particle."""
