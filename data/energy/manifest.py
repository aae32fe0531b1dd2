"""What an energy competition tells its participants."""

from collections.abc import Sequence

from caloarena.data.energy.geometry import Geometry
from caloarena.scorer.bundle import Column, Manifest, PublicFile
from caloarena.scorer.energy.scenarios import BROAD, is_layer_failure

TRAIN, TRAIN_SAMPLE, TEST = "train.hdf5", "train_sample.hdf5", "test.hdf5"
BINNING, SAMPLE_SUBMISSION = "binning.xml", "sample_submission.csv"

DEMO_TITLE = "Pion energy in a damaged calorimeter"
DEMO_NOTE = """
These are Geant4 pions of 0.256 to 262 GeV in a simplified ATLAS-like barrel. They are practice data: the showers \
and their energies ship with CaloArena.
"""

_BROAD_DAMAGE = (
    "none",
    "5% of the voxels, chosen at random, are dead",
    "a block of neighbouring voxels in one layer is dead: 5% of all voxels, or the whole layer if it is smaller",
    "each layer's gain is off by a Gaussian 5%",
    "every voxel gets Gaussian noise of 2% of the median positive voxel, and is clipped at zero",
    "two voxels get a log-normal spike of about 1 MeV",
    "a dead block, then gain drift, then noise",
)

_DESCRIPTION = """\
A particle has showered in a calorimeter of {layers} layers and {voxels:,} voxels. Estimate its energy from what the \
voxels recorded, even when part of the detector has failed.

The training showers are undamaged. Each test shower has one kind of damage, and you are not told which. Its `mask` \
is 0 for voxels that are known to be dead; drift, noise and hot cells do not show in it.

| Scenario | Damage |
| --- | --- |
{scenarios}

`caloarena.data.energy.corruptions.corrupt` does the same damage to your training showers. A shower's voxels run by \
layer, then by angle, with radius fastest; `{binning}` gives the bins.
"""

_EVALUATION = """\
A shower's relative residual is (predicted − true) / true. Its mean absolute value in one scenario is that scenario's \
rMAE, and **the score is the mean rMAE of the {count} scenarios**, with equal weights. Lower is better.

Beside it stand the bias (the mean residual), R68 (half the width of the residuals' central 68%) and the share of \
large errors (above 20%).

Submit a table with one row for each test shower. **Give energies in GeV**, although the HDF5 files are in MeV.

```
id,energy
0,12.7
1,0.431
```
"""


def describe(geometry: Geometry, scenarios: Sequence[str], *, train: int, sample: int, test: int) -> Manifest:
    showers = Column("showers", f"The energy in each of the {geometry.voxels:,} voxels", "MeV")
    labelled = (Column("incident_energies", "The particle's true energy", "MeV"), showers)
    shower_id = Column("id", "The test shower's number")
    mask = Column("mask", "For each voxel, 1 if it works and 0 if it is dead")
    return Manifest(
        task="energy",
        title="Energy reconstruction in a damaged calorimeter",
        description=_DESCRIPTION.format(
            layers=len(geometry.layers), voxels=geometry.voxels, scenarios=_damage_rows(scenarios), binning=BINNING
        ),
        evaluation=_EVALUATION.format(count=len(scenarios)),
        test_file=TEST,
        files=(
            PublicFile(TRAIN, "Undamaged showers with their energies, in CaloChallenge format", train, labelled),
            PublicFile(TRAIN_SAMPLE, "The first training showers, for a quick look", sample, labelled),
            PublicFile(TEST, "The damaged showers whose energies you estimate", test, (shower_id, showers, mask)),
            PublicFile(BINNING, "Each layer's ring edges in mm, and its number of angular bins"),
            PublicFile(
                SAMPLE_SUBMISSION,
                "A valid submission that gives every shower the same energy",
                test,
                (shower_id, Column("energy", "Your estimate of the particle's energy", "GeV")),
            ),
        ),
        options={"scenarios": list(scenarios)},
    )


def _damage_rows(scenarios: Sequence[str]) -> str:
    broad = dict(zip(BROAD, _BROAD_DAMAGE, strict=True))
    names: dict[str, list[str]] = {}
    for name in scenarios:
        of_layer = "that layer is dead" if is_layer_failure(name) else "that layer is masked, but keeps its energies"
        names.setdefault(broad.get(name, of_layer), []).append(f"`{name}`")
    return "\n".join(f"| {', '.join(group)} | {damage} |" for damage, group in names.items())
