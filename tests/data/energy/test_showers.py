import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from caloarena.data.energy.geometry import PIONS
from caloarena.data.energy.showers import ShowerWriter, fingerprints, read_showers
from caloarena.scorer.errors import InputError
from tests.support.energy import toy_showers

VOXELS, INCIDENT = toy_showers(500)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.lists(st.sampled_from([112, 224]) | st.integers(0, 500), max_size=4))
def test_a_file_is_the_same_however_it_is_cut_into_batches(tmp_path_factory, cuts):
    path = tmp_path_factory.mktemp("showers") / "a.hdf5"
    with ShowerWriter(path, PIONS) as writer:
        for rows in np.split(np.arange(500), sorted(cuts)):
            writer.append(showers=VOXELS[rows], incident_energies=INCIDENT[rows, None])
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file["showers"], VOXELS)
        np.testing.assert_array_equal(file["incident_energies"][:, 0], INCIDENT)


def test_precision_byte_order_and_container_change_nothing(tmp_path):
    other_zeros = np.where(VOXELS > 0, VOXELS, -0.0).astype(">f8")
    np.savez(tmp_path / "a.npz", Showers=np.asfortranarray(other_zeros), Incident_Energies=INCIDENT)
    showers = read_showers(tmp_path / "a.npz", labelled=True)
    np.testing.assert_array_equal(fingerprints(showers.voxels), fingerprints(VOXELS))
    np.testing.assert_array_equal(showers.labels, INCIDENT)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"showers": VOXELS}, "no array 'incident_energies'.*It holds: showers"),
        ({"showers": VOXELS[:0], "incident_energies": INCIDENT[:0]}, "a row of voxels for each event"),
        ({"showers": VOXELS.T, "incident_energies": INCIDENT}, r"has shape \(500,\), not \(533, 1\)"),
    ],
)
def test_another_layout_is_refused(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        read_showers(tmp_path / "a.npz", labelled=True)
