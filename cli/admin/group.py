"""Gather the admin commands."""

import click

from caloarena.cli.admin import competitions, installation, people, rounds, scoring


@click.group()
@click.option("--as", "acting_as", metavar="ORGANIZER", help="Act with this organizer's rights, under their name.")
def admin(acting_as: str | None) -> None:
    """Manage users and competitions, on the server.

    Without --as you act as the operator, who may do everything.
    """


for module in (competitions, installation, people, rounds, scoring):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            admin.add_command(command)
