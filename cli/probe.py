"""`caloarena probe`: the continuation study on local labelled files."""

from pathlib import Path
from typing import Any

import click

from caloarena.cli.options import EXISTING_FILE, click_options
from caloarena.cli.output import json_option, print_json, print_table, progress_bars, say
from caloarena.data.continuation.options import MOST_PROBE_EVENTS, STUDY_OPTIONS
from caloarena.scorer.continuation.rules import Rules


def _parse_split(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    counts = [part.strip() for part in text.split("/")]
    if len(counts) != 3 or not all(count.isdecimal() for count in counts):
        raise click.BadParameter("write three numbers of events, as in 32/8/16.")
    return tuple(map(int, counts))


@click.command()
@click.argument("labelled_files", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--embeddings", type=EXISTING_FILE, help="A vector per hit: a table of uniqueID,e0,e1,…, NPZ or HDF5.")
@click.option(
    "--split",
    metavar="FIT/VALIDATION/TEST",
    callback=_parse_split,
    help="Numbers of events, as in 32/8/16.  [default: all, in those proportions]",
)
@click.option(
    "--max-events",
    type=click.IntRange(1),
    default=MOST_PROBE_EVENTS,
    show_default=True,
    help="Read no more than these.",
)
@click.option("--seed", default=0, show_default=True, help="Seed of the split, the triplets and the sampled edges.")
@json_option
def probe(
    labelled_files: tuple[Path, ...],
    embeddings: Path | None,
    split: tuple[int, int, int] | None,
    max_events: int,
    seed: int,
    as_json: bool,
    layer_gap: int,
    distance_ratio: float,
    **options: Any,
) -> None:
    """Test what hit embeddings know about particle identity.

    Compares distance in space, distance in direction, and linear rankers on raw features and on embeddings, at telling
    which hit on the next layer continues a shower. Then probes how well each puts whole particles together.
    """
    from caloarena.data.continuation.probe import probe as run

    rules = Rules(layer_gap, distance_ratio, seed)
    with progress_bars() as progress:
        result = run(
            labelled_files,
            embeddings=embeddings,
            rules=rules,
            split=split,
            max_events=max_events,
            options=options,
            progress=progress,
        )
    if as_json:
        print_json(result)
    else:
        _print_tables(result)
    for note in dict.fromkeys(
        result["notes"] + [note for own in result["instances"].values() for note in own["notes"]]
    ):
        say(f"Note: {note}")


probe.params += click_options(STUDY_OPTIONS)


def _print_tables(result: dict[str, Any]) -> None:
    hits = result["coverage"]["hits"]
    retrieval = ["top1_competing", "top1_positive_available", "top1_all_candidate_anchors"]
    tables: dict[tuple[str, ...], list[list[object]]] = {
        ("coverage", "hits", "share"): [
            [step, count, f"{count / hits:.2%}"] for step, count in result["coverage"].items()
        ],
        ("split", "events", "triplets"): [
            [name, len(events), result["coverage_by_split"][name]["distance_matched_triplets"]]
            for name, events in result["events"].items()
        ],
        ("score", "triplet_accuracy", "95% interval", *retrieval, "C"): [
            [name, own["triplet_accuracy"], _range(own), *(own[metric] for metric in retrieval), _c(result, name)]
            for name, own in result["scores"].items()
        ],
        ("paired", "difference", "95% interval"): [
            [name, own["difference"], _range(own)] for name, own in result["differences"].items()
        ],
        ("detector", "instances from", "ARI", "threshold"): [
            [detector, name, ari, own["thresholds"].get(name)]
            for detector, own in result["instances"].items()
            for name, ari in own["ari"].items()
        ],
    }
    files = [*result["provenance"]["inputs"], result["provenance"]["embeddings"]]
    tables["input", "SHA-256"] = [[file["file"], file["sha256"]] for file in files if file]
    for number, (header, rows) in enumerate(tables.items()):
        if rows:
            click.echo("\n" if number else "", nl=False)
            print_table(header, rows)


def _range(figure: dict[str, Any]) -> str:
    return "{:.5f} to {:.5f}".format(*figure["interval"]) if figure["interval"] else ""


def _c(result: dict[str, Any], name: str) -> str:
    return f"{result['rankers'][name]['c']:g}" if name in result["rankers"] else ""
