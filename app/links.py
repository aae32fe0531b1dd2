"""Addresses that leave the site, in mail, invitations and API replies."""

from typing import Any

from flask import current_app

from caloarena.app.settings import settings


def public_link(endpoint: str, **values: Any) -> str:
    """Build a full URL from the configured address, with or without a request."""
    return settings().public_url + current_app.url_map.bind("").build(endpoint, values)
