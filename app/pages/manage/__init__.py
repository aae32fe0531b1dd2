"""The pages on which organizers run a competition."""
