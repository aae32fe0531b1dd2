"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path

import click

from caloarena.data.preparer import Option

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

solution_option = click.option(
    "--solution",
    required=True,
    type=click.Path(exists=True, path_type=Path),
    help="A bundle, or a table with the true labels.",
)
task_option = click.option("--task", help="The task, where the solution is a table: clustering or energy.")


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
