"""Which server the client talks to, and with which token. A kept token goes only to the server that it is for."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from caloarena.scorer.errors import InputError

FORMAT_VERSION = 1


def config_folder() -> Path:
    return Path(click.get_app_dir("caloarena"))


def server_address(url: str) -> str:
    """Reduce any address on a server, such as a competition's page, to its scheme, host and port."""
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.netloc
    except ValueError:
        valid = False
    if not valid:
        raise InputError(f"{url!r} is not a server's address, such as https://arena.example.org or http://host:8000.")
    return f"{parts.scheme}://{parts.netloc.lower()}"


def default_server() -> str | None:
    return os.environ.get("CALOARENA_URL") or _load()["server"]


def find_server(url: str | None = None) -> str:
    if url := url or default_server():
        return server_address(url)
    raise InputError("No server is set. Run `caloarena login URL`, or set CALOARENA_URL and CALOARENA_TOKEN.")


def token_from_environment(server: str) -> str | None:
    """Return CALOARENA_TOKEN, unless CALOARENA_URL says that it is another server's."""
    meant_for = os.environ.get("CALOARENA_URL")
    return None if meant_for and server_address(meant_for) != server else os.environ.get("CALOARENA_TOKEN") or None


def find_token(server: str) -> str | None:
    return token_from_environment(server) or _load()["tokens"].get(server)


def remember(server: str, token: str) -> None:
    """Keep a token, and make its server the default."""
    kept = _load()
    _save(kept | {"server": server, "tokens": kept["tokens"] | {server: token}})


def forget(server: str) -> bool:
    kept = _load()
    if known := kept["tokens"].pop(server, None) is not None:
        _save(kept)
    return known


def _path() -> Path:
    return config_folder() / "credentials.json"


def _load() -> dict[str, Any]:
    try:
        kept = json.loads(_path().read_bytes())
        return {"server": kept["server"], "tokens": dict(kept["tokens"])}
    except FileNotFoundError:
        return {"server": None, "tokens": {}}
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{_path()} is damaged. Remove it, and run `caloarena login` again.") from error


def _save(kept: dict[str, Any]) -> None:
    config_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    # A temporary file is its owner's alone from the start.
    with tempfile.NamedTemporaryFile("w", dir=config_folder(), delete=False) as draft:
        json.dump({"format_version": FORMAT_VERSION} | kept, draft, indent=2)
    Path(draft.name).replace(_path())
