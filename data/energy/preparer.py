"""Make energy competitions from CaloChallenge files."""

from caloarena.data.preparer import Draft, Option, Preparer, Sources
from caloarena.scorer.bundle import Bundle, Manifest
from caloarena.scorer.figures import EventDisplay


class EnergyPreparer(Preparer):
    summary = "Estimate a particle's energy from a damaged calorimeter (CaloChallenge HDF5)."
    inputs = ("labelled", "train", "test", "geometry")
    options = (
        Option(
            "scenario",
            str,
            "A kind of damage to test, such as clean, block_dead, layer_2 or mask_only_2. "
            "By default the seven broad scenarios and the failure of each layer.",
            multiple=True,
        ),
        Option("particle", str, "The name or pid to take from a binning XML, where the voxel count does not tell."),
    )

    def write(self, sources: Sources, draft: Draft) -> Manifest:
        from caloarena.data.energy.writer import write_bundle

        return write_bundle(sources, draft)

    def write_demo(self, draft: Draft) -> Manifest:
        from caloarena.data.energy.writer import write_demo

        return write_demo(draft)

    def training_event(self, bundle: Bundle, index: int) -> EventDisplay:
        from caloarena.data.energy.display import training_event

        return training_event(bundle, index)
