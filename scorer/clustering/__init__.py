"""The clustering task: group calorimeter hits by the particle that made them."""
