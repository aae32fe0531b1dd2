"""The calls of Kaggle's official client, answered through the same rules as our own API."""
