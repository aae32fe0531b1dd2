import io

import pytest

from caloarena.scorer.scoring import score
from tests.support.bundles import answer, answer_csv


@pytest.fixture
def ada(arena):
    arena.competition(daily_limit=3)
    return arena.person("ada").join()


def test_a_submission_goes_from_queued_to_the_board_with_the_scorers_score(arena, ada):
    sent = ada.submit(wrong=0.2)
    assert ada.submission(sent)["status"] == "queued"
    assert ada.submission(sent)["public_score"] is None
    assert arena.work() == ["score", "report"]
    expected = score(answer(arena.bundle, 0.2), arena.bundle)["public"]
    scored = ada.submission(sent)
    assert (scored["status"], scored["public_score"], scored["error"]) == ("scored", expected["score"], None)
    assert scored["metrics"] == {"public": expected}
    [entry] = ada.board()
    assert (entry["rank"], entry["team"], entry["score"]) == (1, "ada", expected["score"])
    assert entry["interval"][0] < entry["score"] < entry["interval"][1]
    assert entry["tied_with_leader"] is True


def test_an_invalid_file_fails_with_its_cause_and_costs_nothing(arena, ada):
    sent = ada.upload(answer(arena.bundle).head(10).write_csv().encode()).json["id"]
    assert ada.quota()["left"] == 2
    arena.work()
    failed = ada.submission(sent)
    assert failed["status"] == "failed"
    assert "uniqueID" in failed["error"]
    assert str(arena.settings.home) not in failed["error"]
    assert ada.quota()["left"] == 3
    assert ada.board() == []


def test_the_upload_comes_back_unchanged_under_a_safe_name(arena, ada):
    content = answer_csv(arena.bundle)
    data = {"file": (io.BytesIO(content), "../../ü; a.csv"), "note": "first"}
    sent = ada.api("POST", "/competitions/school/submissions", data=data).json["id"]
    assert (ada.submission(sent)["file_name"], ada.submission(sent)["note"]) == ("ü; a.csv", "first")
    assert ada.api("GET", f"/submissions/{sent}/file").data == content


@pytest.mark.parametrize(
    ("data", "status", "words"),
    [
        ({}, 400, "multipart field 'file'"),
        ({"note": "x" * 501, "file": b"a"}, 400, "500"),
        ({"file": b"a" * 5000}, 413, "too large"),
    ],
)
def test_a_refused_upload_leaves_no_file_and_no_record(arena, ada, data, status, words):
    arena.settings.max_upload_bytes = 4000
    data = {name: (io.BytesIO(value), "a.csv") if name == "file" else value for name, value in data.items()}
    reply = ada.api("POST", "/competitions/school/submissions", data=data)
    assert (reply.status_code, reply.json["code"]) == (status, status)
    assert words in reply.json["message"]
    assert not [*arena.settings.home.glob("files/incoming/*"), *arena.settings.home.glob("files/submissions/*")]
    assert ada.quota()["used"] == 0


def test_only_listed_public_files_are_served_and_downloads_resume(arena, ada):
    listed = ada.api("GET", "/competitions/school/files").json["files"]
    assert {file["name"] for file in listed} == {path.name for path in arena.bundle.public.iterdir()}
    whole = (arena.bundle.public / "test.parquet").read_bytes()
    part = ada.api("GET", "/competitions/school/files/test.parquet", headers={"Range": "bytes=100-"})
    assert (part.status_code, part.data) == (206, whole[100:])
    for name in ("seed.txt", "..%2Fprivate%2Fseed.txt", "competition.toml", ".."):
        assert ada.api("GET", f"/competitions/school/files/{name}").status_code == 404
