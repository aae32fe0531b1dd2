"""The installation as a whole: backing it up, restoring it, and tidying it."""

from pathlib import Path

import click

from caloarena.cli.admin.context import require_operator
from caloarena.cli.output import progress_bars, say


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
def backup(folder: Path) -> None:
    """Copy everything into a new folder. The server may be running."""
    from caloarena.app.backup import back_up

    require_operator()
    with progress_bars() as progress:
        back_up(folder, progress)
    say(f"The backup is in {folder}. It holds the hidden labels, so keep it private.")


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
def restore(folder: Path) -> None:
    """Fill an empty installation, of any kind, from a backup."""
    from caloarena.app import backup

    require_operator()
    with progress_bars() as progress:
        backup.restore(folder, progress)
    say("Restored. Start or restart the server, and it goes on with whatever was in the queue.")


@click.command()
@click.option("--orphans", "delete_orphans", is_flag=True, help="Also delete stored files that nothing refers to.")
def tidy(delete_orphans: bool) -> None:
    """Remove leftovers and apply the retention setting now."""
    from caloarena.app import housekeeping
    from caloarena.app.storage import storage

    require_operator()
    housekeeping.tidy()
    orphans = housekeeping.orphans()
    for key in orphans:
        click.echo(key)
        if delete_orphans:
            storage().delete(key)
    if orphans:
        fate = "were deleted" if delete_orphans else "are kept until you add --orphans"
        say(f"This database does not know these stored files. They {fate}.")
