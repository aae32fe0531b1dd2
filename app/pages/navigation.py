"""Where a page sends its reader next."""

from urllib.parse import urlsplit

from flask import flash, redirect, request, url_for
from flask.typing import ResponseReturnValue


def wants_json() -> bool:
    """Tell whether the page's script, which shows an upload's progress, sent this form."""
    return request.headers.get("Accept") == "application/json"


def local_path(path: str | None) -> str | None:
    """Return a path only if it stays on this site."""
    stays = path and path.startswith("/") and not path.startswith("//") and "\\" not in path and path.isprintable()
    return path if stays else None


def previous_page() -> str | None:
    try:
        origin = urlsplit(request.referrer or "")
    except ValueError:
        return None
    path = f"{origin.path}?{origin.query}" if origin.query else origin.path
    return local_path(path) if origin.netloc == request.host else None


def done(message: str, location: str | None = None) -> ResponseReturnValue:
    """Confirm an action, on the given page or the one that it came from."""
    if message:
        flash(message, "success")
    location = location or previous_page() or url_for("site.index")
    return {"location": location} if wants_json() else redirect(location)
