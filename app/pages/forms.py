"""What all forms share: refusals shown beside what was typed, and dates that survive being saved."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from flask import Response, after_this_request, request
from markupsafe import Markup
from wtforms import Field
from wtforms.widgets import DateTimeLocalInput

from caloarena.app import clock
from caloarena.app.database import db
from caloarena.app.pages.navigation import wants_json
from caloarena.app.rules.errors import LimitError
from caloarena.scorer.errors import CaloArenaError

if TYPE_CHECKING:
    import wtforms

    class Form(wtforms.Form):
        def validate_on_submit(self) -> bool: ...

else:
    from flask_wtf import FlaskForm as Form

__all__ = ["Form", "MomentField", "edits", "refusals_shown_on"]


@contextmanager
def refusals_shown_on(form: Form) -> Iterator[None]:
    """Let a refused action fall through to the page, which shows the form again with the reason."""
    try:
        yield
    except CaloArenaError as error:
        if wants_json():
            raise
        db.session.rollback()
        form.form_errors.append(str(error))
        if isinstance(error, LimitError):
            after_this_request(partial(_mark_as_limited, error))


def _mark_as_limited(error: LimitError, response: Response) -> Response:
    response.status_code, response.retry_after = error.status, math.ceil(error.retry_after)
    return response


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo("UTC")


class MomentField(Field):
    """A date and time in the reader's zone.

    The form carries the zone and the text that it was drawn with, and `is_edited` is false unless that text
    changed. So saving moves no deadline: not in the hour that daylight saving repeats, not from a laptop
    that has changed zone, and not over a colleague's newer edit.
    """

    data: datetime | None
    is_edited = False

    def process_data(self, value: datetime | None) -> None:
        self.data = value
        self.zone = _zone(unquote(request.cookies.get("zone", "UTC")))
        self.drawn = self.text = f"{value.astimezone(self.zone):%Y-%m-%dT%H:%M}" if value else ""

    def process_formdata(self, valuelist: list[Any]) -> None:
        if len(valuelist) != 3:
            return
        self.text, self.drawn, self.zone = valuelist[0], valuelist[1], _zone(valuelist[2])
        self.is_edited = self.text != self.drawn
        if self.is_edited:
            self.data = clock.in_zone(self.text, self.zone) if self.text else None

    def __call__(self, **attributes: Any) -> Markup:
        hidden = Markup('<input type="hidden" name="{}" value="{}">')
        shown = DateTimeLocalInput()(self, value=self.text, **attributes)
        return shown + hidden.format(self.name, self.drawn) + hidden.format(self.name, self.zone.key)


def edits(form: Form) -> dict[str, Any]:
    """Return a form's values, without the dates that were left alone."""
    return {field.short_name: field.data for field in form if not isinstance(field, MomentField) or field.is_edited}
