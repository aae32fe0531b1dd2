"""The commands with which a participant takes part."""

import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from caloarena.cli import credentials
from caloarena.cli.output import json_option, print_json, print_table, printable, say

if TYPE_CHECKING:
    from caloarena.cli.client import Client

round_option = click.option(
    "--round", "round_number", type=click.IntRange(min=1), help="A round other than the latest."
)


def _client(url: str | None = None, token: str | None = None) -> "Client":
    from caloarena.cli.client import Client

    return click.get_current_context().with_resource(Client(url, token))


def _secret(prompt: str) -> str:
    """Ask without echo, or take a line from a pipe."""
    return (
        str(click.prompt(prompt, hide_input=True, err=True))
        if sys.stdin.isatty()
        else sys.stdin.readline().rstrip("\r\n")
    )


@click.command()
@click.argument("url", required=False)
@click.option("--name", help="Your user name. The password is asked for.")
@click.option("--token", "paste_token", is_flag=True, help="Paste an API token from your account page instead.")
@json_option
def login(url: str | None, name: str | None, paste_token: bool, as_json: bool) -> None:
    """Sign in to a server, and keep a token for it.

    With CALOARENA_URL and CALOARENA_TOKEN set, it asks nothing and keeps those.
    """
    server = credentials.server_address(url or credentials.default_server() or click.prompt("Server", err=True))
    token = None if name else credentials.token_from_environment(server)
    if paste_token:
        token = _secret("API token")
    client = _client(server, token or "")
    if token or paste_token:
        user = client.me()
    else:
        name = name or click.prompt("User name", err=True)
        user = client.login(name, _secret("Password"), label=f"Command line on {socket.gethostname()[:60]}")
    assert client.token
    credentials.remember(server, client.token)
    if as_json:
        print_json({"url": server} | user)
    else:
        say(printable(f"Logged in to {server} as {user['name']}."))


@click.command()
@click.argument("url", required=False)
def logout(url: str | None) -> None:
    """Forget the token that is kept for a server."""
    server = credentials.find_server(url)
    if credentials.forget(server):
        say(f"Forgot the token for {server}. To revoke it too, go to your account page.")
    else:
        say(f"No token is kept for {server}.")


@click.command("list")
@json_option
def list_competitions(as_json: bool) -> None:
    """List the competitions that you can see."""
    competitions = _client().competitions()
    if as_json:
        print_json({"competitions": competitions})
    else:
        _print_columns(competitions, "slug", "title", "task", "closes_at", "joined")


@click.command()
@click.argument("slug")
@click.option("--invite", metavar="LINK", help="The invitation's link or code, for a private competition.")
@click.option("--accept-rules", "-y", is_flag=True, help="Accept the rules without showing them.")
@json_option
def join(slug: str, invite: str | None, accept_rules: bool, as_json: bool) -> None:
    """Accept a competition's rules, and join it.

    SLUG may also be an invitation's link. At a terminal you are asked. In a script, running the command accepts them.
    """
    client = _client()
    if "/" in slug:
        slug, invite = client.invitation(slug)["slug"], slug
    if not accept_rules:
        competition = client.invitation(invite) if invite else client.competition(slug)
        if competition["slug"] == slug and not competition.get("joined"):
            say("\n".join(map(printable, competition["rules"].splitlines())) + "\n")
            if sys.stdin.isatty():
                click.confirm("Do you accept these rules?", abort=True, err=True)
    team = client.join(slug, invite)
    if as_json:
        print_json({"team": team})
    else:
        say(printable(f"You have accepted the rules of {slug}, and are in the team {team['name']}."))


@click.command()
@click.argument("slug")
@click.argument("names", metavar="[FILE]...", nargs=-1)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="The folder.  [default: ./SLUG]")
@click.option("--list", "only_list", is_flag=True, help="Only list the files.")
@click.option("--force", is_flag=True, help="Replace files that differ from the server's.")
@round_option
@json_option
def download(
    slug: str,
    names: tuple[str, ...],
    out: Path | None,
    only_list: bool,
    force: bool,
    round_number: int | None,
    as_json: bool,
) -> None:
    """Download a competition's files, or resume doing so."""
    client = _client()
    if only_list:
        files = client.files(slug, round=round_number)
    else:
        paths = client.download(slug, *names, folder=out, round=round_number, force=force)
        files = [{"name": name, "path": str(path), "bytes": path.stat().st_size} for name, path in paths.items()]
    if as_json:
        print_json({"files": files})
    elif only_list:
        _print_columns(files, "name", "bytes", "description")
    else:
        click.echo("\n".join(printable(file["path"]) for file in files))


@click.command()
@click.argument("slug")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--message", "-m", default="", help="A note that your team sees beside the submission.")
@click.option("--wait", is_flag=True, help="Wait for the score, and exit with status 1 if scoring fails.")
@click.option("--check/--no-check", default=True, help="Check the file against the sample submission first.")
@click.option("--compress/--no-compress", default=True, help="Gzip a text file for the upload.")
@round_option
@json_option
def submit(
    slug: str,
    file: Path,
    message: str,
    wait: bool,
    check: bool,
    compress: bool,
    round_number: int | None,
    as_json: bool,
) -> None:
    """Check a submission, compress it and upload it."""
    client = _client()
    result = client.submit(slug, file, message, round=round_number, check=check, compress=compress)
    if wait:
        result = client.wait(result["id"])
    if as_json:
        print_json(result)
    if result["status"] == "failed":
        raise click.ClickException(printable(f"Submission {result['id']} failed: {result['error']}"))
    if not as_json:
        outcome = f"public score {result['public_score']:.5f}" if result["status"] == "scored" else result["status"]
        click.echo(f"Submission {result['id']}: {outcome}{' (late, so not ranked)' if result['late'] else ''}")


@click.command()
@click.argument("slug")
@round_option
@json_option
def submissions(slug: str, round_number: int | None, as_json: bool) -> None:
    """List your team's submissions."""
    client = _client()
    rows = client.submissions(slug, round=round_number)
    quota = client.competition(slug)["team"]["quota"]
    if as_json:
        print_json({"submissions": rows, "quota": quota})
        return
    optional = (name for name in ("private_score", "final", "late", "note", "error") if any(r.get(name) for r in rows))
    _print_columns(rows, "id", "submitted_at", "file_name", "status", "public_score", *optional)
    say(f"{quota['left']} of {quota['limit']} submissions are left until {quota['resets_at']}.")


@click.command()
@click.argument("slug")
@click.option("--private", is_flag=True, help="The final ranking, once it has been revealed.")
@round_option
@json_option
def leaderboard(slug: str, private: bool, round_number: int | None, as_json: bool) -> None:
    """Show the leaderboard."""
    board = _client().leaderboard(slug, private=private, round=round_number)
    if as_json:
        print_json(board)
        return
    rows = [
        entry
        | {
            "rank": entry["rank"] or "benchmark",
            "interval": entry["interval"] and "{:.5f} to {:.5f}".format(*entry["interval"]),
        }
        for entry in board["entries"]
    ]
    say(printable(f"{board['metric']['label']}: {board['metric']['better']} is better."))
    change = ["rank_change"] if private else []
    _print_columns(rows, "rank", "team", "score", "interval", "tied_with_leader", "submissions", *change)


def _print_columns(rows: list[dict[str, Any]], *names: str) -> None:
    def cell(value: object) -> object:
        return ("yes" if value else "") if isinstance(value, bool) else value

    print_table([name.replace("_", " ") for name in names], [[cell(row.get(name)) for name in names] for row in rows])
