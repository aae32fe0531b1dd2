"""Find Geant4 and its physics data without ever downloading anything."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

from caloarena.scorer.errors import CaloArenaError, MissingExtraError

# What FTFP_BERT reads in Geant4 11.4: variable → folder. CERN's archives put "G4" before some of these names.
DATASETS = {
    "G4LEDATA": "EMLOW8.8",
    "G4ENSDFSTATEDATA": "ENSDFSTATE3.0",
    "G4PARTICLEXSDATA": "PARTICLEXS4.2",
    "G4LEVELGAMMADATA": "PhotonEvaporation6.1.2",
}
INSTALL_COMMAND = (
    "micromamba create -y -p ./geant4-data -c conda-forge geant4-data-emlow=8.8.0 geant4-data-ensdfstate=3.0 "
    "geant4-data-particlexs=4.2.0 geant4-data-photonevaporation=6.1.2"
)
_CONDA_FOLDER = "share/Geant4/data"


def geant4_environment(folder: Path | None = None) -> dict[str, str]:
    """Return the variables under which geant4-pybind may be imported.

    A data set is taken from `folder`; without one, from its own variable, `GEANT4_DATA_DIR`, the active conda
    environment, or geant4-pybind's download folder.
    """
    if find_spec("geant4_pybind") is None:
        raise MissingExtraError("Simulating showers", "geant4")
    found = {variable: _find(variable, folder) for variable in DATASETS}
    if missing := [DATASETS[variable] for variable, path in found.items() if path is None]:
        raise CaloArenaError(
            f"Geant4's data sets {', '.join(missing)} were not found{f' in {folder}' if folder else ''}. "
            f"Install them (0.8 GB) with\n\n  {INSTALL_COMMAND}\n\n"
            "and pass --datasets ./geant4-data, or set GEANT4_DATA_DIR to that folder."
        )
    environment = {variable: str(path) for variable, path in found.items()}
    # Unless this is set, importing geant4-pybind offers a download, and under CI starts one unasked.
    return environment | {"GEANT4_DATA_DIR": str(Path(environment["G4LEDATA"]).parent)}


def _find(variable: str, folder: Path | None) -> Path | None:
    if folder is not None:
        roots, places = [folder], []
    else:
        roots = [*_set_path("GEANT4_DATA_DIR"), *_set_path("CONDA_PREFIX"), Path(sys.prefix)]
        roots.append(Path.home() / ".geant4_pybind")
        places = _set_path(variable)
    name = DATASETS[variable]
    places += [root / inner for root in roots for inner in (name, f"G4{name}", f"{_CONDA_FOLDER}/{name}")]
    return next((place.resolve() for place in places if place.is_dir()), None)


def _set_path(variable: str) -> list[Path]:
    return [Path(os.environ[variable])] if os.environ.get(variable) else []
