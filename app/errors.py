"""Turn refusals and faults into answers: JSON for programs, a page or a message for people."""

import errno
import logging
import math
from contextlib import suppress

from flask import Flask, Response, flash, jsonify, make_response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm.exc import ObjectDeletedError
from werkzeug.exceptions import HTTPException, InternalServerError, RequestEntityTooLarge

from caloarena.app.access import is_api_request
from caloarena.app.database import db
from caloarena.app.pages.navigation import previous_page, wants_json
from caloarena.app.rules.errors import LimitError, NotSignedInError, RuleError
from caloarena.app.storage import StoreUnreachableError
from caloarena.app.uploads import drain
from caloarena.scorer.errors import CaloArenaError

log = logging.getLogger(__name__)


def register(app: Flask) -> None:
    app.register_error_handler(CaloArenaError, _refusal)
    app.register_error_handler(HTTPException, _http_error)
    app.register_error_handler(OperationalError, _database_error)
    app.register_error_handler(ObjectDeletedError, lambda _: _answer(404, "This was deleted just now."))
    app.register_error_handler(OSError, _system_error)


def _refusal(error: CaloArenaError) -> ResponseReturnValue:
    status = error.status if isinstance(error, RuleError) else 400
    if not is_api_request() and not wants_json():
        if isinstance(error, NotSignedInError):
            back = request.full_path.rstrip("?") if request.method == "GET" else previous_page()
            return redirect(url_for("accounts.sign_in", next=back))
        if request.method == "POST" and (back := previous_page()):
            _abandon_request()
            flash(str(error), "error")
            return redirect(back)
    response = _answer(status, str(error))
    if isinstance(error, LimitError):
        response.retry_after = math.ceil(error.retry_after)
    return response


def _http_error(error: HTTPException) -> Response:
    message = error.description or error.name
    if isinstance(error, RequestEntityTooLarge):
        message = f"The request is too large: the limit here is {(request.max_content_length or 0) / 2**20:,.0f} MiB."
    elif isinstance(error, CSRFError):
        message = "This form has expired. Reload the page and try again."
    elif isinstance(error, InternalServerError):
        message = "The server failed. Nothing was charged to you; try again, or tell the organizers."
    response = _answer(error.code or 500, message)
    response.headers.extend(header for header in error.get_headers() if header[0] != "Content-Type")
    return response


def _database_error(error: OperationalError) -> Response:
    log.error("The database failed: %s", error.orig)
    return _answer(503, "The server cannot use its database just now. Try again in a moment.")


def _system_error(error: OSError) -> Response:
    if isinstance(error, StoreUnreachableError):
        log.error("%s", error)
        return _answer(503, "The server cannot use its file store just now. Try again in a moment.")
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        log.error("The disk is full: %s", error)
        return _answer(507, "The server's disk is full, so nothing was stored or charged. Tell the organizers.")
    log.error("A request failed.", exc_info=error)
    return _http_error(InternalServerError())


def _abandon_request() -> None:
    with suppress(OperationalError):
        db.session.rollback()  # frees the competition's lock before waiting on the client
    drain()


def _answer(status: int, message: str) -> Response:
    _abandon_request()
    if is_api_request() or wants_json():
        response = make_response(jsonify(code=status, message=message), status)
        if status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response
    return make_response(render_template("error.html", status=status, message=message), status)
