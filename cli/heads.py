"""`caloarena baseline compare-heads`: the pair classifier's heads and losses, side by side."""

from pathlib import Path
from typing import Any

import click

from caloarena.baselines.registry import get_entry
from caloarena.cli.options import EXISTING_FILE, device_option, seed_option, set_option, with_seed
from caloarena.cli.output import json_option, print_json, print_table, progress_bars, say


@click.command("compare-heads")
@click.argument("train_files", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--head", "heads", multiple=True, help="mlp, cnn, cross or cross-backbone.  [default: all]")
@click.option("--loss", "losses", multiple=True, help="cross-entropy, focal or focal-smoothed.  [default: all]")
@seed_option
@device_option
@set_option
@json_option
def compare_heads(
    train_files: tuple[Path, ...],
    heads: tuple[str, ...],
    losses: tuple[str, ...],
    seed: int | None,
    device: str,
    settings: dict[str, Any],
    as_json: bool,
) -> None:
    """Compare the pair classifier's heads and losses.

    All learn from the same events. Calibration is fitted on other events, and a third set judges both.
    """
    if error := get_entry("pair-classifier").missing_extra:
        raise error
    from caloarena.baselines.continuation.classifier import comparison

    with progress_bars() as progress:
        result = comparison.compare_heads(
            train_files,
            heads=heads or tuple(comparison.HEADS),
            losses=losses or tuple(comparison.LOSSES),
            settings=with_seed(settings, seed) | {"device": device},
            progress=progress,
        )
    if as_json:
        print_json(result)
        return
    say(", ".join(f"{count} {name} events" for name, count in result["events"].items()))
    figures, bins = [], []
    for row in result["results"]:
        for state in ("uncalibrated", "calibrated"):
            label = [row["head"], row["loss"], "yes" if state == "calibrated" else "no"]
            train, test = row["train"][state], row["test"][state]
            both = [own[name] for name in ("log_loss", "brier", "auc") for own in (train, test)]
            figures.append([*label, *both, test["calibration_error"], row["test"]["triplet_accuracy"]])
            observed = {own["bin"]: f"{own['observed']:.2f}" for own in test["reliability"]}
            bins.append([*label, *map(observed.get, range(10))])
    label_header = ["head", "loss", "calibrated"]
    both_header = [f"{side} {name}" for name in ("log loss", "Brier", "AUC") for side in ("train", "test")]
    print_table([*label_header, *both_header, "test calibration error", "test triplets"], figures)
    click.echo("\nShare of test pairs from one particle, in bins of predicted probability from:")
    print_table([*label_header, *(f"{edge / 10:.1f}" for edge in range(10))], bins)
