"""Users, invitations and teams."""

from pathlib import Path

import click

from caloarena.app.clock import iso
from caloarena.cli.admin.context import actor, competition, require_operator, slug_argument, team_named
from caloarena.cli.output import json_option, print_json, print_records, print_table, say


@click.command("add-user")
@click.argument("name")
@click.option("--organizer", is_flag=True, help="Let them create competitions.")
@click.option("--email", default="", help="For password resets.")
@json_option
def add_user(name: str, organizer: bool, email: str, as_json: bool) -> None:
    """Make an account, and print its password and an API token."""
    from caloarena.app.rules import accounts

    require_operator()
    password = accounts.new_password()
    user = accounts.create_user(name, password, email=email, organizer=organizer)
    made = {"name": user.name, "password": password, "token": accounts.create_token(user, "From the operator")}
    print_json(made) if as_json else print_table(list(made), [list(made.values())])


@click.command()
@click.argument("name")
@click.option("--undo", is_flag=True, help="Take the right away. Their competitions stay theirs.")
def promote(name: str, undo: bool) -> None:
    """Let an existing user create competitions."""
    from caloarena.app.database import db
    from caloarena.app.rules import accounts

    require_operator()
    accounts.get_user(name).is_organizer = not undo
    db.session.commit()


@click.command("reset-link")
@click.argument("name")
def reset_link(name: str) -> None:
    """Print a one-time link with which a user sets a new password."""
    from caloarena.app.rules import accounts, moderation

    click.echo(moderation.reset_link(actor(), accounts.get_user(name)))


@click.command("add-organizer")
@slug_argument
@click.argument("name")
@click.option("--undo", is_flag=True, help="Remove them.")
def add_organizer(slug: str, name: str, undo: bool) -> None:
    """Let a user manage a competition."""
    from caloarena.app.rules import accounts, inviting

    change = inviting.remove_organizer if undo else inviting.add_organizer
    change(actor(), competition(slug), accounts.get_user(name))


@click.command()
@slug_argument
@click.option("--days", type=float, default=14, show_default=True, help="How long it works.")
@click.option("--label", default="", help="What it is for.")
def invite(slug: str, days: float, label: str) -> None:
    """Make an invitation link, and print it."""
    from caloarena.app.links import reach_warning
    from caloarena.app.rules import inviting

    click.echo(inviting.invite_link(inviting.create_invite(actor(), competition(slug), days=days, label=label)))
    if warning := reach_warning():
        say(warning)


@click.command()
@slug_argument
@click.option("--revoke", type=click.IntRange(0, 10**9), metavar="ID", help="Make this one stop working.")
@json_option
def invites(slug: str, revoke: int | None, as_json: bool) -> None:
    """List the invitation links, or revoke one."""
    from caloarena.app.rules import inviting

    if revoke is not None:
        inviting.revoke_invite(actor(), competition(slug), revoke)
    records = [
        {"id": each.id, "label": each.label, "valid": each.is_valid, "expires_at": iso(each.expires_at)}
        | {"link": inviting.invite_link(each)}
        for each in inviting.invites_of(competition(slug))
    ]
    print_records(records, as_json=as_json)


@click.command()
@slug_argument
@json_option
def teams(slug: str, as_json: bool) -> None:
    """List the teams."""
    from caloarena.app.rules import moderation

    records = [
        {
            "team": team.name,
            "members": ", ".join(member.user.name for member in team.members),
            "submissions": count,
            "benchmark": team.is_benchmark,
            "disqualified_for": team.disqualified_for,
        }
        for team, count in moderation.teams_with_counts(competition(slug))
    ]
    print_records(records, as_json=as_json)


@click.command("writeups")
@slug_argument
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="A new folder.")
def collect_writeups(slug: str, out: Path) -> None:
    """Copy every team's write-up and code into a folder."""
    from caloarena.app.rules import writeups

    say(f"Write-ups copied: {writeups.collect(actor(), competition(slug), out)}.")


@click.command()
@slug_argument
@click.argument("team")
@click.argument("count", type=int)
def grant(slug: str, team: str, count: int) -> None:
    """Give a team extra submissions for today."""
    from caloarena.app.rules import moderation, quota

    moderation.grant_submissions(actor(), granted := team_named(slug, team), count)
    today = quota.quota_of(granted)
    say(f"{granted.name} has {today.left} of {today.limit} left until 00:00 UTC.")


@click.command()
@slug_argument
@click.argument("team")
@click.option("--reason", required=True, help="The team sees this.")
def disqualify(slug: str, team: str, reason: str) -> None:
    """Take a team off the boards, and stop its submissions."""
    from caloarena.app.rules import moderation

    moderation.disqualify(actor(), team_named(slug, team), reason)


@click.command()
@slug_argument
@click.argument("team")
def reinstate(slug: str, team: str) -> None:
    """Undo a disqualification."""
    from caloarena.app.rules import moderation

    moderation.reinstate(actor(), team_named(slug, team))


@click.command("mark-benchmark")
@slug_argument
@click.argument("team")
@click.option("--undo", is_flag=True, help="Give the team its rank back.")
def mark_benchmark(slug: str, team: str, undo: bool) -> None:
    """Keep a team on the boards, but without a rank."""
    from caloarena.app.rules import benchmarks

    benchmarks.mark_benchmark(actor(), team_named(slug, team), is_benchmark=not undo)
