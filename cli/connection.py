"""Requests to one server, with every failure turned into a message."""

import time
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import quote

import requests

from caloarena.cli.output import printable
from caloarena.scorer.errors import CaloArenaError, InputError

Reply = dict[str, Any]
T = TypeVar("T")

TIMEOUT_SECONDS = (10, 300)  # to connect, and between bytes
RETRY_DELAYS = (0.5, 1, 2, 4, 8, 15, 30)


class ApiError(CaloArenaError):
    """The server refused, with this HTTP `status`."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class UnreachableError(CaloArenaError):
    """The server gave no whole answer. Asking again may work."""


class Connection:
    def __init__(self, server: str, token: str | None) -> None:
        if token is not None and not (token.isascii() and token.isprintable()):
            raise InputError("The API token holds characters that no token has. Copy it again.")
        self.server, self.token = server, token
        self._session = requests.Session()
        self._session.auth = self._authorize  # which also keeps ~/.netrc out of it

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self.token:
            request.headers["Authorization"] = f"Bearer {self.token}"
        return request

    def close(self) -> None:
        self._session.close()

    def json(self, method: str, *path: str | int, **options: Any) -> Reply:
        response = self.request(method, *path, **options)
        if (reply := _json_of(response)) is None:
            raise CaloArenaError(f"{self.server} does not answer as a CaloArena server does. Is the address right?")
        return reply

    def request(self, method: str, *path: str | int, **options: Any) -> requests.Response:
        """Call /api/v1/PATH. Files may be fetched from wherever the server points, and the token then stays behind."""
        url = "/".join([self.server, "api/v1", *(quote(str(part), safe="") for part in path)])
        follow = options.get("stream", False)
        try:
            response = self._session.request(method, url, timeout=TIMEOUT_SECONDS, allow_redirects=follow, **options)
        except requests.exceptions.SSLError as error:
            raise CaloArenaError(f"There is no secure connection to {self.server}: {_root_cause(error)}") from error
        except requests.RequestException as error:
            raise UnreachableError(f"{self.server} cannot be reached: {_root_cause(error)}") from error
        if response.status_code >= 300:
            with response:
                raise self._refusal(response)
        return response

    def _refusal(self, response: requests.Response) -> CaloArenaError:
        status = response.status_code
        message = (_json_of(response) or {}).get("message")
        if response.is_redirect:
            message = f"{self.server} has moved to {response.headers['Location']}. Log in at the new address."
        elif status == 401 and not self.token and not response.url.endswith("/tokens"):
            message = f"You are not logged in. Run `caloarena login {self.server}`, or set CALOARENA_TOKEN."
        message = printable(message or f"{self.server} answered {status} {response.reason}.")
        return UnreachableError(message) if status in (502, 503, 504) else ApiError(status, message)


def patiently(call: Callable[[], T]) -> T:
    """Repeat a call that is safe to repeat, for about a minute, while the server is out of reach."""
    for delay in RETRY_DELAYS:
        try:
            return call()
        except UnreachableError:
            time.sleep(delay)
    return call()


def _json_of(response: requests.Response) -> Reply | None:
    try:
        reply = response.json()
    except requests.RequestException:
        return None
    return reply if isinstance(reply, dict) else None


def _root_cause(error: BaseException) -> str:
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
