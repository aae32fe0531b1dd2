"""The Python client, for notebooks and scripts. Replies are the HTTP API's own dictionaries."""

from __future__ import annotations

import os
import time
import uuid
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote, urlsplit

from caloarena.cli import credentials
from caloarena.cli.connection import ApiError, Connection, Reply, UnreachableError, patiently
from caloarena.cli.downloads import RemoteFile
from caloarena.cli.output import byte_bar, printable, say
from caloarena.cli.uploads import MultipartBody, compressed
from caloarena.scorer.errors import CaloArenaError, InputError, SubmissionError
from caloarena.scorer.task import get_task, task_names

if TYPE_CHECKING:
    from caloarena.scorer.task import Table

SAMPLE_STEM = "sample_submission"
_POLL_SECONDS = (0.05, 2.0)  # the first wait and the longest


class Client:
    """A participant's connection to one server. Where a method takes a `round`, the default is the latest.

    `url` and `token` default to CALOARENA_URL and CALOARENA_TOKEN, then to what `caloarena login` has kept.
    """

    def __init__(self, url: str | None = None, token: str | None = None, *, progress: bool = True) -> None:
        self.url = credentials.find_server(url)
        token = credentials.find_token(self.url) if token is None else token
        self._api = Connection(self.url, token and token.strip())
        self._progress = progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._api.close()

    @property
    def token(self) -> str | None:
        return self._api.token

    def login(self, name: str, password: str, *, label: str = "Python client") -> Reply:
        """Make a new token from a password, and use it from here on."""
        self._api.token = None
        reply = self._api.json("POST", "tokens", json={"name": name, "password": password, "label": label})
        self._api.token = reply["token"]
        return self.me()

    def me(self) -> Reply:
        return self._api.json("GET", "me")

    def competitions(self) -> list[Reply]:
        return list(self._api.json("GET", "competitions")["competitions"])

    def competition(self, slug: str) -> Reply:
        """Describe a competition: its rules, its rounds, and your team with what is left of its limit."""
        return self._api.json("GET", "competitions", slug)

    def invitation(self, invite: str) -> Reply:
        """Return the `slug`, `title` and `rules` of the competition that an invitation's link or code leads to."""
        return self._api.json("GET", "invitations", _invite_code(invite))

    def join(self, slug: str, invite: str | None = None) -> Reply:
        """Accept the rules, and return your team. A private competition needs an invitation's link or code."""
        body = {"invite": invite and _invite_code(invite)}
        return dict(self._api.json("POST", "competitions", slug, "join", json=body)["team"])

    def files(self, slug: str, *, round: int | None = None) -> list[Reply]:
        return list(self._api.json("GET", "competitions", slug, "files", params={"round": round})["files"])

    def download(
        self, slug: str, *names: str, folder: str | Path | None = None, round: int | None = None, force: bool = False
    ) -> dict[str, Path]:
        """Fetch these files, or all, into `folder` (by default ./SLUG), and return their paths by name.

        Files that are up to date are skipped. One that differs may hold your edits, so only `force` replaces it.
        """
        offered = [file["name"] for file in self.files(slug, round=round)]
        if unknown := [name for name in names if name not in offered]:
            raise InputError(f"{slug} has no file {unknown[0]}. It has {printable(', '.join(offered))}.")
        remotes = [RemoteFile.find(self._api, slug, name, round) for name in names or offered]
        paths = {remote.name: Path(folder or slug, remote.name) for remote in remotes}
        wanted = [remote for remote in remotes if not remote.is_at(paths[remote.name])]
        if not force and (differing := [str(path) for remote in wanted if (path := paths[remote.name]).exists()]):
            raise InputError(
                f"Not the server's current version: {', '.join(differing)}. "
                "Download into another folder, or replace them with --force (force=True)."
            )
        for remote in wanted:
            remote.fetch(paths[remote.name], progress=self._progress)
        return paths

    def submit(
        self,
        slug: str,
        submission: Table,
        note: str = "",
        *,
        wait: bool = False,
        round: int | None = None,
        check: bool = True,
        compress: bool = True,
    ) -> Reply:
        """Send a file, or a pandas or polars frame, and return the submission: once it is scored, if `wait`.

        A file that the check against the sample refuses, or that fails while you wait, raises `SubmissionError`.
        """
        competition = self.competition(slug)
        _require_room(competition)
        with TemporaryDirectory(prefix="caloarena-") as scratch:
            path = _as_file(submission, Path(scratch))
            if check:
                self._check(competition, round, path)
            if compress:
                path = compressed(path, Path(scratch), progress=self._progress)
            submission_id = self._upload(slug, round, path, note)
        if not wait:
            return patiently(lambda: self.submission(submission_id))
        result = self.wait(submission_id)
        if result["status"] == "failed":
            raise SubmissionError(printable(result["error"]))
        return result

    def wait(self, submission_id: int, *, timeout: float | None = None) -> Reply:
        """Return a submission once it is scored or has failed. The wait outlasts a restart of the server."""
        started, (pause, longest), status = time.monotonic(), _POLL_SECONDS, None
        while (result := patiently(lambda: self.submission(submission_id)))["status"] in ("queued", "scoring"):
            if self._progress and result["status"] != status:
                say(f"Submission {submission_id}: {(status := result['status'])}")
            waited = time.monotonic() - started
            if timeout is not None and waited > timeout:
                raise CaloArenaError(f"Submission {submission_id} is still {result['status']} after {timeout:g} s.")
            time.sleep(min(max(pause, waited / 10), longest))
        return result

    def submission(self, submission_id: int) -> Reply:
        return self._api.json("GET", "submissions", submission_id)

    def submissions(self, slug: str, *, round: int | None = None) -> list[Reply]:
        """List your team's submissions, newest first."""
        return list(self._api.json("GET", "competitions", slug, "submissions", params={"round": round})["submissions"])

    def report(self, submission_id: int) -> Reply | None:
        """Return a submission's figures by split, or None while they are being made."""
        report: Reply | None = self._api.json("GET", "submissions", submission_id, "report")["report"]
        return report

    def choose_finals(self, slug: str, ids: Iterable[int], *, round: int | None = None) -> None:
        body = {"ids": [int(each) for each in ids]}
        self._api.json("PUT", "competitions", slug, "finals", json=body, params={"round": round})

    def leaderboard(self, slug: str, *, private: bool = False, round: int | None = None) -> Reply:
        query = {"round": round, "split": "private" if private else "public"}
        return self._api.json("GET", "competitions", slug, "leaderboard", params=query)

    def _check(self, competition: Reply, round_number: int | None, path: Path) -> None:
        """Refuse here what the server would refuse after the upload, as far as the public sample can tell."""
        slug = competition["slug"]
        samples = [file["name"] for file in self.files(slug, round=round_number) if SAMPLE_STEM in file["name"]]
        task = {each["number"]: each["task"] for each in competition["rounds"]}.get(round_number, competition["task"])
        if not samples or task not in task_names():
            return  # a task from a plug-in that only the server has
        remote = RemoteFile.find(self._api, slug, samples[0], round_number)
        cache = _cache_folder() / quote(self.url, safe="") / quote(slug, safe="")
        places = (folder / remote.name for folder in (path.parent, Path(slug), Path(), cache))
        if (sample := next(filter(remote.is_at, places), None)) is None:
            remote.fetch(sample := cache / remote.name, progress=self._progress)
        get_task(task).check_submission(path, sample)

    def _upload(self, slug: str, round_number: int | None, path: Path, note: str) -> int:
        key = uuid.uuid4().hex  # by which the server knows a repeat, and charges for it only once

        def send() -> int:
            with byte_bar("Uploading", path.stat().st_size, self._progress) as bar:
                body = MultipartBody(path, note, bar.update)
                headers = {"Content-Type": body.content_type, "Idempotency-Key": key}
                options = {"data": body, "headers": headers, "params": {"round": round_number}}
                return int(self._api.json("POST", "competitions", slug, "submissions", **options)["id"])

        try:
            return patiently(send)
        except UnreachableError as error:
            raise UnreachableError(f"{error}. See `caloarena submissions {slug}` before you send it again.") from error


def _require_room(competition: Reply) -> None:
    """Spare an upload that is sure to be refused."""
    if competition["team"] is None:
        raise ApiError(403, f"Join this competition first: caloarena join {competition['slug']}")
    if not (quota := competition["team"]["quota"])["left"]:
        raise ApiError(429, f"Your team has no submissions left today. The limit resets at {quota['resets_at']}.")


def _as_file(submission: Any, folder: Path) -> Path:
    """Return the path of a file, or save a frame in `folder`."""
    if isinstance(submission, str | os.PathLike):
        if not (path := Path(submission).expanduser()).is_file():
            raise InputError(f"{submission} is not a file.")
        return path
    path = folder / "submission.parquet"
    write = getattr(submission, "write_parquet", None) or getattr(submission, "to_parquet", None)
    if write is None:
        raise InputError(f"Submit a file's path, or a pandas or polars DataFrame, not a {type(submission).__name__}.")
    try:
        write(path)
    except (TypeError, ValueError) as error:
        raise InputError(f"The frame cannot be saved. Does a column mix types? {error}") from error
    return path


def _invite_code(invite: str) -> str:
    return urlsplit(invite.strip()).path.rstrip("/").rpartition("/")[2]


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "caloarena")
