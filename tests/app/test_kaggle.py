"""The server's side of Kaggle's protocol."""

import io
import os
import time
import zipfile
from urllib.parse import urlsplit

import pytest

from caloarena.app.kaggle import tickets
from caloarena.app.rules import competitions, organizing
from caloarena.app.storage import storage
from tests.support.bundles import answer_csv


def call(person, method, headers=(), **fields):
    body = {"competitionName": "school"} | fields
    return person.api("POST", f"/competitions.CompetitionApiService/{method}", json=body, headers=dict(headers))


def start(person, content, **fields):
    return call(person, "StartSubmissionUpload", contentLength=len(content), fileName="../answer.csv", **fields).json


def put(person, started, content):
    return person.browser.put(urlsplit(started["createUrl"]).path, data=content)


def create(person, started, **fields):
    return call(person, "CreateSubmission", blobFileTokens=started["token"], **fields)


@pytest.fixture
def ada(arena):
    arena.competition(daily_limit=2)
    return arena.person("ada").join()


def test_an_upload_is_submitted_once(arena, ada):
    started = start(ada, content := answer_csv(arena.bundle))
    assert put(ada, started, content).status_code == 200
    assert create(ada, started, sandbox=True).status_code == 400
    ref = create(ada, started, submissionDescription="hello").json["ref"]
    assert call(ada, "GetSubmission", ref=ref).json["status"] == "PENDING"
    assert (create(ada, started).status_code, put(ada, started, content).status_code) == (404, 404)

    arena.work()
    (listed,) = call(ada, "ListSubmissions").json["submissions"]
    assert {
        "ref": ref,
        "fileName": "answer.csv",
        "description": "hello",
        "status": "COMPLETE",
    }.items() <= listed.items()
    assert "privateScore" not in listed
    assert call(ada, "GetSubmissionLimits").json == {"numToday": 1, "numTotal": 1, "numAllowedNow": 1}
    assert not list(storage().incoming.iterdir())


def test_uploads_started_early_cannot_pass_the_limit(ada):
    uploads = [start(ada, b"x") for _ in range(3)]
    assert [put(ada, started, b"x").status_code for started in uploads] == [200] * 3
    assert [create(ada, started).status_code for started in uploads] == [200, 200, 429]
    assert start(ada, b"x")["code"] == 429


def test_only_the_announced_bytes_are_taken(arena, ada):
    assert call(ada, "StartSubmissionUpload", contentLength=arena.settings.max_upload_bytes + 1, fileName="a").json == {
        "code": 400,
        "message": "The file is too large: the limit here is 4,096 MiB.",
    }
    started = start(ada, b"12345")
    assert [put(ada, started, content).status_code for content in (b"1234567", b"123456", b"1234")] == [413, 400, 400]
    assert "0 of the 5 bytes" in create(ada, started).json["message"]
    assert ada.quota()["used"] == 0


def test_an_empty_file_fails_in_scoring_as_any_other(arena, ada):
    started = start(ada, b"")
    assert put(ada, started, b"").status_code == 200
    ref = create(ada, started).json["ref"]
    arena.work()
    assert "empty" in call(ada, "GetSubmission", ref=ref).json["errorDescription"]


def test_a_ticket_is_signed_personal_and_expires(arena, ada, monkeypatch):
    arena.competition("other")
    ada.join("other")
    started = start(ada, b"x", headers={"Host": "elsewhere.invalid"})
    assert started["createUrl"].startswith(arena.settings.public_url)
    assert put(ada, {"createUrl": started["createUrl"][:-5] + "AAAAA"}, b"x").status_code == 404
    assert put(ada, started, b"x").status_code == 200
    assert create(arena.person("eve").join(), started).status_code == 404
    assert create(ada, started, competitionName="other").status_code == 404
    monkeypatch.setattr(tickets, "LIFETIME_SECONDS", -1)
    assert (put(ada, started, b"x").status_code, create(ada, started).status_code) == (404, 404)


def test_abandoned_uploads_do_not_pile_up(arena, ada):
    start(arena.person("bob").join(), b"x")
    (abandoned,) = storage().incoming.iterdir()
    os.utime(abandoned, (0, time.time() - tickets.LIFETIME_SECONDS - 1))
    for _ in range(tickets.MOST_WAITING + 3):
        start(ada, b"x")
    assert len(list(storage().incoming.iterdir())) == tickets.MOST_WAITING
    assert not abandoned.exists()


def test_outsiders_get_nothing_and_a_hidden_competition_looks_absent(arena, ada):
    arena.competition("hidden", is_open=False)
    ref, outsider = ada.submit(), arena.person("eve")
    fields = {"fileName": "test.parquet", "contentLength": 1}
    private = ["ListDataFiles", "DownloadDataFile", "DownloadDataFiles", "StartSubmissionUpload", "ListSubmissions"]
    assert {call(outsider, method, **fields).status_code for method in [*private, "GetSubmissionLimits"]} == {403}
    for method in [*private, "GetSubmissionLimits", "GetLeaderboard", "DownloadLeaderboard"]:
        hidden, absent = (call(ada, method, competitionName=name, **fields).json for name in ("hidden", "absent"))
        assert hidden == absent
        assert hidden["code"] == 404
        assert call(arena.person(), method, **fields).status_code == 401
    assert call(outsider, "GetSubmission", ref=ref).status_code == 404
    assert call(ada, "DownloadDataFile", fileName="../private/seed.txt").status_code == 404
    assert [each["ref"] for each in call(outsider, "ListCompetitions").json["competitions"]] == ["school"]


def test_private_scores_come_with_the_reveal(arena, ada):
    ref = ada.submit(wrong=0.4)
    arena.work()

    def seen():
        with zipfile.ZipFile(io.BytesIO(call(ada, "DownloadLeaderboard").data)) as archive:
            boards = len(archive.namelist())
        score = call(ada, "GetLeaderboard").json["submissions"][0]["score"]
        return boards, score, call(ada, "GetSubmission", ref=ref).json.get("privateScore")

    public = f"{ada.submission(ref)['public_score']:.5f}"
    assert seen() == (1, public, None)
    organizing.advance(None, competitions.find_competition("school").rounds[0], "reveals_at")
    arena.work()
    private = f"{ada.submission(ref)['private_score']:.5f}"
    assert seen() == (2, private, private) != (2, public, public)
    assert call(ada, "GetLeaderboard", overridePublic=True).json["submissions"][0]["score"] == public


def test_pages_follow_their_tokens(ada):
    whole = call(ada, "ListDataFiles").json
    first = call(ada, "ListDataFiles", pageSize=3).json
    second = call(ada, "ListDataFiles", pageSize=3, pageToken=first["nextPageToken"]).json
    assert second == call(ada, "ListDataFiles", pageSize=3, page=2).json == {"files": whole["files"][3:]}
    assert first["files"] == whole["files"][:3]
    assert call(ada, "ListDataFiles", pageToken="-1").status_code == 400


def test_tokens_are_introspected_and_work_as_a_basic_password(arena, ada):
    visitor = arena.person()

    def introspect(token):
        return visitor.api("POST", "/security.OAuthService/IntrospectToken", json={"token": token}).json

    assert introspect(ada.token) == {"active": True, "username": "ada"}
    assert introspect("other") == {"active": False}
    path = "/competitions.CompetitionApiService/ListCompetitions"
    assert visitor.api("POST", path, json={}, auth=("ada", ada.token)).json["competitions"][0]["userHasEntered"]
