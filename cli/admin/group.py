"""Gather the admin commands."""

from types import ModuleType

import click

from caloarena.cli.admin import competitions, installation, people, rounds, scoring

SECTIONS = {
    "Competitions": competitions,
    "Rounds and results": rounds,
    "People": people,
    "Scoring": scoring,
    "The installation": installation,
}


def _commands_in(module: ModuleType) -> list[click.Command]:
    return [each for each in vars(module).values() if isinstance(each, click.Command)]


class _SectionedGroup(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, module in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(str(each.name), each.get_short_help_str(80)) for each in _commands_in(module)])


@click.group(cls=_SectionedGroup, commands=[each for module in SECTIONS.values() for each in _commands_in(module)])
@click.option("--as", "acting_as", metavar="ORGANIZER", help="Act with this organizer's rights, under their name.")
def admin(acting_as: str | None) -> None:
    """Manage users and competitions, on the server.

    Without --as you act as the operator, who may do everything.
    """
