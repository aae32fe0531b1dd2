"""Energy metrics as functions of arrays. Both arrays have the same unit, and the truth comes first."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from caloarena.scorer.errors import InputError

Floats = NDArray[np.float64]

LARGE_ERROR = 0.20


def residuals(true: ArrayLike, predicted: ArrayLike) -> Floats:
    """Return (predicted − true) / true. A column of shape (n, 1), as in CaloChallenge files, counts as a vector."""
    true, predicted = (np.atleast_1d(np.squeeze(np.asarray(values, np.float64))) for values in (true, predicted))
    if true.ndim != 1 or true.shape != predicted.shape or not len(true):
        raise InputError(f"Give one prediction for each true energy, not shapes {predicted.shape} and {true.shape}.")
    if not (np.isfinite(true) & (true > 0)).all():
        raise InputError("True energies must be finite and above zero.")
    if not (np.isfinite(predicted) & (predicted >= 0)).all():
        raise InputError("Predicted energies must be finite and not negative.")
    return (predicted - true) / true


def rmae(true: ArrayLike, predicted: ArrayLike) -> float:
    """Return the mean absolute relative residual.

    >>> rmae([10, 20], [15, 20])
    0.25
    """
    return residual_metrics(residuals(true, predicted))["rmae"]


def bias(true: ArrayLike, predicted: ArrayLike) -> float:
    """Return the mean relative residual."""
    return residual_metrics(residuals(true, predicted))["bias"]


def r68(true: ArrayLike, predicted: ArrayLike) -> float:
    """Return half the distance between the 16% and 84% quantiles of the relative residuals."""
    return residual_metrics(residuals(true, predicted))["r68"]


def large_error(true: ArrayLike, predicted: ArrayLike) -> float:
    """Return the share of events that are off by strictly more than 20%."""
    return residual_metrics(residuals(true, predicted))["large_error"]


def residual_metrics(relative: Floats) -> dict[str, float]:
    """Reduce relative residuals to all four metrics."""
    size = np.abs(relative)
    low, high = np.quantile(np.sort(relative), [0.16, 0.84])  # sorting is vectorised, and selection is not
    return {
        "rmae": float(size.mean()),
        "bias": float(relative.mean()),
        "r68": float(high - low) / 2,
        "large_error": float((size > LARGE_ERROR).mean()),
    }


def average(results: Sequence[Mapping[str, float]], *, weights: Sequence[float] | None = None) -> dict[str, float]:
    """Average each metric over scenarios."""
    return {name: float(np.average([result[name] for result in results], weights=weights)) for name in results[0]}
