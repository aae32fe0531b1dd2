"""The `caloarena` command. Subcommands load on use, so that help and client commands start at once."""

import sys
from pkgutil import resolve_name
from typing import Any

import click

from caloarena.scorer.collector import collect_rarely
from caloarena.scorer.errors import CaloArenaError

# Section of the help → command → "module:attribute" inside caloarena.cli.
COMMANDS = {
    "Take part": {
        "login": "participant:login",
        "logout": "participant:logout",
        "list": "participant:list_competitions",
        "join": "participant:join",
        "download": "participant:download",
        "submit": "participant:submit",
        "submissions": "participant:submissions",
        "leaderboard": "participant:leaderboard",
        "kaggle": "kaggle:kaggle",
    },
    "Work locally": {
        "baseline": "baseline:baseline",
        "score": "score:score",
        "compare": "report:compare",
        "report": "report:report",
        "probe": "probe:probe",
    },
    "Run a competition": {
        "demo": "server:demo",
        "serve": "server:serve",
        "worker": "server:worker",
        "simulate": "simulate:simulate",
        "prepare": "prepare:prepare",
        "admin": "admin.group:admin",
    },
}
_LONG_RUNNING = {"demo", "serve", "worker"}


class LazyGroup(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the process's program."""
        if _LONG_RUNNING.isdisjoint(sys.argv[1:2]):
            collect_rarely()
        return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in COMMANDS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for section in COMMANDS.values():
            if cmd_name in section:
                return _load(section[cmd_name])
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name, _load(path).get_short_help_str(66)) for name, path in section.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has left
        except (CaloArenaError, OSError) as error:
            raise click.ClickException(str(error)) from error


def _load(path: str) -> click.Command:
    command: click.Command = resolve_name(f"caloarena.cli.{path}")
    return command


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="caloarena")
def main() -> None:
    """Competitions for calorimeter machine learning."""
