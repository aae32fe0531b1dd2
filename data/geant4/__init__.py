"""Simulate single showers with Geant4."""
