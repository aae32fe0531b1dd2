import pytest

from caloarena.data.energy.showers import write_showers
from tests.support.energy import shipped_pions


@pytest.fixture(scope="session")
def small_file(tmp_path_factory):
    path, pions = tmp_path_factory.mktemp("energy") / "pions.hdf5", shipped_pions().take(slice(400))
    write_showers(path, pions.voxels, pions.labels)
    return path
