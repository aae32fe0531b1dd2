"""Judge a classifier's probabilities, and calibrate them on events that it was not trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from caloarena.baselines.continuation.classifier.batches import Batch
from caloarena.baselines.continuation.classifier.network import PairNetwork
from caloarena.baselines.continuation.classifier.training import batch_logits
from caloarena.scorer.continuation import calibration
from caloarena.scorer.continuation.hits import Floats, Mask
from caloarena.scorer.continuation.metrics import credit
from caloarena.scorer.continuation.ranker import fit_logistic
from caloarena.scorer.errors import InputError

UNCALIBRATED = np.array([1.0, 0.0])
# Calibration must never reverse the ranking or flatten it, however little a network has learnt.
_LEAST_SLOPE = 1e-3


def probabilities(logits: Floats, scaling: Floats) -> Floats:
    slope, shift = scaling
    probability: Floats = expit(slope * logits + shift)
    return probability


@dataclass(frozen=True)
class Predictions:
    """A network's logits for a uniform sample of some events' pairs, and its accuracy on their triplets."""

    logits: Floats
    same: Mask
    triplet_accuracy: float | None

    @classmethod
    def of(cls, network: PairNetwork, batches: Sequence[Batch]) -> Self:
        logits, accuracies = [], []
        for batch in batches:
            with torch.inference_mode():
                parts = batch_logits(network, batch.to(network.device))
            sample, positives, negatives = (part.cpu().double().numpy() for part in parts)
            logits.append(sample)
            if len(positives):
                accuracies.append(credit(positives, negatives) @ batch.triplet_weights.cpu().numpy())
        same = np.concatenate([batch.same.cpu().numpy() for batch in batches])
        if same.all() or not same.any():
            raise InputError("The events must have both right and wrong candidate pairs. Give more of them.")
        if not all(np.isfinite(part).all() for part in logits):
            raise InputError("Training diverged. Lower the setting learning_rate.")
        return cls(np.concatenate(logits), same, float(np.mean(accuracies)) if accuracies else None)

    def fit_scaling(self) -> Floats:
        """Return the slope and shift of Platt scaling, which changes no ranking."""
        [(slope, shift)] = fit_logistic(self.logits[:, None], self.same, np.ones(len(self.same)), [1e6], intercept=True)
        return np.array([max(slope[0], _LEAST_SLOPE), shift])

    def judge(self, scaling: Floats) -> dict[str, Any]:
        probability = probabilities(self.logits, scaling)
        counts, predicted, observed = calibration.reliability(self.same, probability)
        filled = np.flatnonzero(counts)
        return {
            "log_loss": calibration.log_loss(self.same, probability),
            "brier": calibration.brier_score(self.same, probability),
            "auc": float(roc_auc_score(self.same, probability)),
            "calibration_error": float(np.average(np.abs(predicted - observed)[filled], weights=counts[filled])),
            "reliability": [
                {
                    "bin": int(i),
                    "pairs": int(counts[i]),
                    "predicted": float(predicted[i]),
                    "observed": float(observed[i]),
                }
                for i in filled
            ],
        }
