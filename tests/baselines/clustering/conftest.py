import numpy as np
import pytest

from caloarena.data.library.showers import ShowerLibrary
from caloarena.data.overlay import overlay


@pytest.fixture(scope="session")
def unseen_hits():
    """Twelve events of showers that no shipped model has seen."""
    library = ShowerLibrary.shipped()
    return overlay(library.where(library.reserved), 12, np.random.default_rng(1))
