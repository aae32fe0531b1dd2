"""A model as one safetensors file: arrays, and a JSON description in its header. Loading one runs no code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from caloarena.scorer.errors import InputError

FORMAT_VERSION = 1
_HEADER_KEY = "caloarena"


@dataclass(frozen=True)
class Model:
    baseline: str
    settings: dict[str, Any]
    report: dict[str, Any]
    weights: dict[str, NDArray[Any]]


def write_model(model: Model, path: Path) -> None:
    description = {
        "format_version": FORMAT_VERSION,
        "baseline": model.baseline,
        "settings": model.settings,
        "report": model.report,
    }
    arrays = {name: np.asarray(array, order="C") for name, array in model.weights.items()}
    path.write_bytes(save(arrays, metadata={_HEADER_KEY: json.dumps(description)}))


def read_model(path: Path) -> Model:
    if not path.is_file():
        raise InputError(f"There is no model file {path}. Make one with `caloarena baseline train`.")
    try:
        with safe_open(path, framework="numpy") as file:
            description = json.loads((file.metadata() or {})[_HEADER_KEY])
            version = description["format_version"]
            if version != FORMAT_VERSION:
                raise InputError(f"{path} has format version {version}, and this release reads {FORMAT_VERSION}.")
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return Model(description["baseline"], dict(description["settings"]), description["report"], weights)
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is not a model that `caloarena baseline train` wrote, or it is damaged.") from error
