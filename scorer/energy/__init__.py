"""Score the energies that a submission gives to damaged showers."""
