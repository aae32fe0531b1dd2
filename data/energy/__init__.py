"""Calorimeter showers in CaloChallenge format: geometry, files, corruptions and the energy bundle."""
