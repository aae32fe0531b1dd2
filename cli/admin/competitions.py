"""Competitions: their settings and texts."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from caloarena.app.clock import iso
from caloarena.cli.admin.context import TIME_FORMS, Moment, actor, competition, given, read_text, slug_argument
from caloarena.cli.options import EXISTING_FILE
from caloarena.cli.output import json_option, print_json, print_records, say


@click.command("add-competition")
@click.argument("bundle", type=click.Path(exists=True, path_type=Path))
@click.option("--slug", required=True, help="Its name in addresses and commands.")
@click.option("--title", help="[default: the bundle's]")
@click.option("--open", "is_open", is_flag=True, help="Let everybody join, without an invitation.")
@click.option("--daily-limit", type=click.IntRange(1, 100_000), default=20, show_default=True, help="Per team.")
@click.option("--organizer", metavar="NAME", help="Who manages it in the browser.")
@click.option("--draft", is_flag=True, help="Do not open it yet.")
def add_competition(bundle: Path, organizer: str | None, **choices: Any) -> None:
    """Make a competition from a bundle or a zip of one, live at once."""
    from caloarena.app.links import public_link
    from caloarena.app.rules import accounts, competitions, intake
    from caloarena.app.storage import storage

    acting = actor()
    owner = accounts.get_user(organizer) if organizer else None
    with TemporaryDirectory(dir=storage().incoming) as scratch:
        added = competitions.add_competition(acting, intake.open_bundle(bundle, Path(scratch)), owner=owner, **choices)
    click.echo(public_link(f"/competitions/{added.slug}"))
    if not added.current_round:
        say(f"It is a draft. Open it with: caloarena admin schedule {added.slug} --opens TIME --closes TIME")
    if not added.is_open:
        say(f"It is private. Make an invitation link with: caloarena admin invite {added.slug}")
    if acting is None and owner is None:
        say(f"To manage it in the browser: caloarena admin add-organizer {added.slug} NAME")


@click.command()
@slug_argument
@click.argument("new_slug")
@click.option("--title", help="[default: the original's]")
def clone(slug: str, new_slug: str, title: str | None) -> None:
    """Copy a competition's settings, pages and data into a draft."""
    from caloarena.app.rules import organizing

    organizing.clone(actor(), competition(slug), new_slug, title)
    say(f"Open it with: caloarena admin schedule {new_slug} --opens now")


@click.command("delete-competition")
@slug_argument
@click.option(
    "--confirm",
    "typed",
    metavar="SLUG",
    prompt="This cannot be undone. Type the slug again",
    help="The slug again.  [default: asked for]",
)
@click.option("--with-submissions", is_flag=True, help="Even if participants have submitted. For the operator only.")
def delete_competition(slug: str, typed: str, with_submissions: bool) -> None:
    """Delete a competition with its data, teams and pages, for good."""
    from caloarena.app.rules import deletion

    deletion.delete_competition(actor(), competition(slug), typed, with_submissions=with_submissions)
    say(f"{slug} is deleted.")


@click.command("competitions")
@json_option
def list_competitions(as_json: bool) -> None:
    """List the competitions that you may manage, with their rounds."""
    from caloarena.app.rules import organizing
    from caloarena.app.rules.competitions import managed_by

    records = [
        {"slug": each.slug, "round": round_ and round_.number, "task": round_ and round_.task}
        | {date: iso(getattr(round_, date, None)) for date in organizing.DATES}
        for each in managed_by(actor())
        for round_ in each.rounds or (None,)
    ]
    print_records(records, as_json=as_json)


@click.command("set", epilog=TIME_FORMS)
@click.argument("current", metavar="SLUG")
@click.option("--title")
@click.option("--slug", help="A new name in addresses and commands.")
@click.option("--open/--private", "is_open", default=None, help="Whether joining needs no invitation.")
@click.option("--daily-limit", type=int, help="Submissions per team and day.")
@click.option("--team-size", type=int, help="The most members in a team.")
@click.option("--finals", "final_count", type=int, help="Final submissions per team.")
@click.option("--late/--no-late", "accepts_late", default=None, help="Whether late submissions are scored, unranked.")
@click.option("--merge-deadline", type=Moment(), help="When teams become fixed.")
def change_settings(current: str, **changes: Any) -> None:
    """Change a competition's settings, and print them."""
    from caloarena.app.rules import organizing

    organizing.change_settings(actor(), changed := competition(current), given(changes))
    print_json({name: getattr(changed, name) for name in changes} | {"merge_deadline": iso(changed.merge_deadline)})


@click.command()
@slug_argument
@click.argument("name")
@click.option("--file", type=EXISTING_FILE, help="Markdown that replaces the page, or makes it.")
@click.option("--title")
@click.option("--delete", is_flag=True, help="Delete a page that you added.")
def page(slug: str, name: str, file: Path | None, title: str | None, delete: bool) -> None:
    """Print or change a page: overview, evaluation, rules or your own."""
    from caloarena.app.rules import markdown_pages

    if delete:
        markdown_pages.delete_page(actor(), competition(slug), name)
    elif file or title:
        body = read_text(file) if file else markdown_pages.get_page(competition(slug), name).body
        markdown_pages.save_page(actor(), competition(slug), name, title, body)
    else:
        click.echo(markdown_pages.get_page(competition(slug), name).body)


@click.command()
@slug_argument
@click.argument("title")
@click.argument("message")
def announce(slug: str, title: str, message: str) -> None:
    """Post an announcement, in Markdown."""
    from caloarena.app.rules import discussion

    discussion.announce(actor(), competition(slug), title, message)


@click.command()
@slug_argument
@json_option
def audit(slug: str, as_json: bool) -> None:
    """Print every organizer action, newest first."""
    from caloarena.app.rules import changes

    entries = changes.audit_log(competition(slug))
    print_records([{"when": iso(e.created_at), "who": e.actor, "what": e.action} for e in entries], as_json=as_json)
