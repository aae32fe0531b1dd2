"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from caloarena.data.preparer import Option

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)

solution_option = click.option(
    "--solution",
    required=True,
    type=click.Path(exists=True, path_type=Path),
    help="A bundle, or a table with the true labels.",
)
task_option = click.option("--task", help="The task, where the solution is a table: clustering or energy.")


def _parse_settings(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if malformed := [value for value in values if "=" not in value]:
        raise click.BadParameter(f"write NAME=VALUE, not {malformed[0]!r}.")
    pairs = (value.split("=", 1) for value in values)
    return {name.strip().replace("-", "_"): value.strip() for name, value in pairs}


model_option = click.option(
    "--model", type=EXISTING_FILE, help="A model from `baseline train`.  [default: the shipped one]"
)
seed_option = click.option("--seed", type=int, help="Seed of every random choice.  [default: 0, or the model's]")
device_option = click.option(
    "--device", default="auto", show_default=True, help="For networks: cpu, cuda, cuda:1, mps."
)
set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_parse_settings,
    help="Change a setting; `caloarena baseline show` lists them.",
)


def with_seed(settings: dict[str, Any], seed: int | None) -> dict[str, Any]:
    return settings if seed is None else settings | {"seed": seed}


def click_options(options: Iterable[Option]) -> list[click.Parameter]:
    """Offer a task's settings as --name options."""
    return [
        click.Option(
            [f"--{option.name.replace('_', '-')}", option.name],
            type=option.type,
            default=() if option.multiple else option.default,
            multiple=option.multiple,
            help=option.help + (" May be repeated." if option.multiple else ""),
            show_default=not option.multiple,
        )
        for option in options
    ]
