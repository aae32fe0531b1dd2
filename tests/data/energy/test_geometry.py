from pathlib import Path

import pytest

from caloarena.data.energy.geometry import PIONS, parse_geometry, read_geometry
from caloarena.scorer.errors import InputError

OFFICIAL = Path(__file__).parents[4] / "shared/data/public/binning_dataset_1_pions.xml"


def particle(name, layers, rings, sectors):
    edges = ",".join(str(2.325 * ring) for ring in range(rings + 1))
    rows = "".join(f'<Layer id="{i}" r_edges="{edges}" n_bin_alpha="{sectors}"/>' for i in range(layers))
    return f'<Bin name="{name}">{rows}<Layer id="99" r_edges="0" n_bin_alpha="1"/></Bin>'


def test_the_pions_have_the_published_layer_sizes():
    sizes = {layer.id: layer.voxels for layer in PIONS.layers}
    assert sizes == {0: 8, 1: 100, 2: 100, 3: 5, 12: 150, 13: 160, 14: 10}


@pytest.mark.skipif(not OFFICIAL.exists(), reason="needs CaloChallenge's own file")
def test_the_pions_match_the_official_binning():
    assert read_geometry(OFFICIAL) == PIONS


@pytest.mark.parametrize(("rings", "sectors", "voxels"), [(9, 16, 6480), (18, 50, 40_500)])
def test_datasets_2_and_3_survive_a_round_trip(rings, sectors, voxels):
    geometry = parse_geometry(f"<Bins>{particle('electron', 45, rings, sectors)}</Bins>", "x")
    assert (len(geometry.layers), geometry.voxels) == (45, voxels)
    assert parse_geometry(geometry.to_xml(), "x") == geometry


def test_one_of_several_particles_is_chosen_by_voxels_or_name():
    xml = f"<Bins>{particle('photon', 2, 3, 4)}{particle('pion', 3, 3, 4)}{particle('kaon', 3, 4, 3)}</Bins>"
    assert len(parse_geometry(xml, "x", voxels=24).layers) == 2
    assert parse_geometry(xml, "x", voxels=36, particle="Kaon").layers[0].n_alpha == 3
    with pytest.raises(InputError, match="Choose one with --particle"):
        parse_geometry(xml, "x", voxels=36)
    with pytest.raises(InputError, match=r"24 voxels for photon.*but the showers have 533"):
        parse_geometry(xml, "x", voxels=533)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_are_read(tmp_path, encoding):
    (tmp_path / "binning.xml").write_text(PIONS.to_xml(), encoding, newline="\r\n")
    assert read_geometry(tmp_path / "binning.xml") == PIONS


@pytest.mark.parametrize(
    ("layers", "cause"),
    [
        ("<Layer", "not a binning XML"),
        ("", "no <Layer>"),
        ('<Layer id="0" r_edges="0,1"/>', "lacks the attribute 'n_bin_alpha'"),
        ('<Layer id="0" r_edges="0;1" n_bin_alpha="1"/>', "other than a number"),
        ('<Layer id="0" r_edges="0,2,1" n_bin_alpha="1"/>', "r_edges that rise"),
        ('<Layer id="0" r_edges="0,1" n_bin_alpha="0"/>', "n_bin_alpha of 1 or more"),
        ('<Layer id="0" r_edges="0,1" n_bin_alpha="1"/>' * 2, "the same id"),
    ],
)
def test_a_bad_file_names_its_fault(layers, cause):
    with pytest.raises(InputError, match=cause):
        parse_geometry(f"<Bins><Bin>{layers}</Bin></Bins>", "x")
