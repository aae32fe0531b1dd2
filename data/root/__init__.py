"""The parts of the ROOT reader in `data/edm4hep.py`. They import uproot, so they are loaded on use."""
