"""`caloarena prepare`, with one subcommand for each installed task."""

from pathlib import Path
from typing import Any

import click

from caloarena.cli.options import EXISTING_FILE, click_options
from caloarena.cli.output import print_table, progress_bars, say
from caloarena.data import preparer
from caloarena.scorer.bundle import Bundle
from caloarena.scorer.errors import PluginError
from caloarena.scorer.plugins import plugin_names

_FILE_LISTS = {
    "--train": "Labelled training files.",
    "--test": "Test files: labelled, or with --solution.",
    "--solution": "Kaggle-style solution files for the test files, whose ids are then kept.",
}


class _FileListCommand(click.Command):
    """Let one flag take all the files that a shell pattern puts after it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        flag = None
        for arg in args:
            if arg.startswith("-"):
                flag = name if (name := arg.partition("=")[0]) in _FILE_LISTS else None
            elif flag and spread[-1] != flag:
                spread.append(flag)
            spread.append(arg)
        return super().parse_args(ctx, spread)


class _Tasks(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return plugin_names(preparer.ENTRY_POINTS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        return _command(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Tasks"):
            formatter.write_dl([(task, _summary(task)) for task in self.list_commands(ctx)])


def _summary(task: str) -> str:
    """One broken package must not hide the other tasks."""
    try:
        return preparer.get_preparer(task).summary
    except PluginError as error:
        return str(error)


@click.group(cls=_Tasks, subcommand_metavar="TASK [LABELLED_FILE]... --out BUNDLE")
def prepare() -> None:
    """Turn detector files into a competition bundle.

    `caloarena prepare TASK --help` lists a task's options.
    """


def _print_files(bundle: Bundle) -> None:
    rows = []
    for file in bundle.manifest.files:
        megabytes = (bundle.public / file.name).stat().st_size / 1e6
        rows.append([f"public/{file.name}", f"{file.rows:,}", f"{megabytes:,.1f}", file.description])
    print_table(["file", "rows", "MB", "holds"], rows)


def _command(task: str) -> click.Command:
    task_preparer = preparer.get_preparer(task)

    @click.command(task, cls=_FileListCommand, help=task_preparer.summary)
    @click.argument("labelled", nargs=-1, type=EXISTING_FILE, metavar="[LABELLED_FILE]...")
    @click.option("--out", required=True, type=click.Path(path_type=Path), help="The bundle's folder, a new one.")
    @click.option("--test-fraction", type=float, help="The share of the labelled files' events to test on.")
    @click.option(
        "--public-fraction",
        default=preparer.Sources.public_fraction,
        show_default=True,
        help="The share of test events on the public leaderboard, unless the solution has Usage.",
    )
    @click.option("--geometry", type=EXISTING_FILE, help="The detector's binning XML.")
    @click.option("--seed", type=int, help="Makes the bundle repeatable, for anyone who knows it.  [default: secret]")
    def command(out: Path, seed: int | None, **given: Any) -> None:
        options = {option.name: given.pop(option.name) for option in task_preparer.options}
        with progress_bars() as progress:
            bundle = preparer.prepare(
                task, preparer.Sources(**given, options=options), out, seed=seed, progress=progress
            )
        _print_files(bundle)
        say(f"Wrote {out}. Keep its private folder secret. Next: caloarena admin add-competition {out} --slug SLUG")

    command.params[2:2] = [
        click.Option([flag], type=EXISTING_FILE, multiple=True, metavar="FILE...", help=text)
        for flag, text in _FILE_LISTS.items()
    ]
    for option in command.params:
        if isinstance(option, click.Option) and option.type is EXISTING_FILE:
            option.hidden = option.name not in task_preparer.inputs
    command.params += click_options(task_preparer.options)
    return command
