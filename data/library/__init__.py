"""Libraries of single showers, and the one that ships with CaloArena."""
