"""Checks on the names and texts that people type."""

import unicodedata

from caloarena.app.rules.errors import RuleError


def line(text: str, what: str, longest: int, *, required: bool = True) -> str:
    """Return a one-line text without stray white space, or refuse it."""
    text = bounded(" ".join(text.split()), what, longest, required=required)
    if not text.replace("\N{ZERO WIDTH JOINER}", "").replace("\N{ZERO WIDTH NON-JOINER}", "").isprintable():
        raise RuleError(f"{what} contains characters that cannot be shown.")
    return text


def bounded(text: str, what: str, longest: int, *, required: bool = True) -> str:
    text = text.replace("\r\n", "\n").strip()  # browsers count a line end as one character, and send two
    if required and not text:
        raise RuleError(f"{what} cannot be empty.")
    if len(text) > longest:
        raise RuleError(f"{what} can have at most {longest:,} characters.")
    return text


def name_key(name: str) -> str:
    """Return what must be unique about a name, so that two cannot differ by letter case alone."""
    return unicodedata.normalize("NFKC", name.strip()).casefold()


def file_name(name: str) -> str:
    """Return the last part of a client's file name, fit to show. It never becomes a path here."""
    last = name.replace("\\", "/").rpartition("/")[2]
    return "".join(filter(str.isprintable, last))[-120:].strip() or "upload"
