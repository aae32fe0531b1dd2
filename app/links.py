"""Addresses that leave the site, in mail, invitations and API replies."""

from urllib.parse import urlsplit

from caloarena.app.settings import settings


def public_link(path: str) -> str:
    """Put the configured address before a path. No request's Host header has a say in it."""
    return settings().public_url + path


def reach_warning() -> str | None:
    """Explain it if links would open on the server's own machine only."""
    if urlsplit(settings().public_url).hostname not in ("127.0.0.1", "::1", "localhost"):
        return None
    return (
        "Links work only on the server's own machine. For other people, start it with "
        "--host 0.0.0.0, or set CALOARENA_BASE_URL to the address that they type."
    )
