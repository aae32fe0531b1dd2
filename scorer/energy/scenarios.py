"""The names of the kinds of damage, shared by the code that inflicts them and the code that scores them."""

import re
from collections.abc import Iterable

BROAD = ("clean", "random_dead", "block_dead", "gain_drift", "gaussian_noise", "hot_cells", "mixed")


def layer_failure(layer: int) -> str:
    return f"layer_{layer}"


def mask_only(layer: int) -> str:
    """The control that declares a layer dead but leaves its energies. It is never counted as a layer failure."""
    return f"mask_only_{layer}"


def is_layer_failure(scenario: str) -> bool:
    return re.fullmatch(r"layer[ _-]?\d+", scenario, re.IGNORECASE) is not None


def in_order(scenarios: Iterable[str]) -> list[str]:
    """Put the broad scenarios first, then the rest by name, with layer 2 before layer 12."""

    def place(name: str) -> tuple[int, str]:
        padded = re.sub(r"\d+", lambda number: number[0].zfill(9), name)
        return BROAD.index(name) if name in BROAD else len(BROAD), padded + name

    return sorted(scenarios, key=place)
