"""Both stores keep one contract, and the S3 one keeps its cache within bounds."""

import os
from pathlib import Path
from tempfile import mkdtemp

import pytest
import requests
from flask import current_app

from caloarena.app import file_cache
from caloarena.app.database import db
from caloarena.app.models import Job
from caloarena.app.rules import intake, rescoring
from caloarena.app.settings import load_settings
from caloarena.app.storage import StoreUnreachableError, storage
from caloarena.scorer.errors import InputError
from caloarena.scorer.scoring import score
from tests.support.bundles import answer, answer_csv
from tests.support.server import Server, environment
from tests.support.services import free_port
from tests.support.workers import installation

FOLDER = {"a.txt": b"a", "deep/er/b & c.txt": b"b", "empty": b""}


@pytest.fixture(params=["folder", "s3"])
def host(request, tmp_path, toy_bundle):
    store = request.getfixturevalue("s3").new_store() if request.param == "s3" else {}
    with installation(tmp_path / "home", toy_bundle, **store) as arena:
        yield arena


def put(content):
    """Store bytes as a file, or a dictionary as a folder."""
    path = Path(mkdtemp(dir=storage().incoming), "new")
    for name, data in content.items() if isinstance(content, dict) else [("", content)]:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)
    key = storage().put(path, "things")
    assert not path.exists()
    return key


def read(path):
    if path.is_file():
        return path.read_bytes()
    return {str(file.relative_to(path)): file.read_bytes() for file in path.rglob("*") if file.is_file()}


@pytest.mark.parametrize("content", [b"", os.urandom(9 * 2**20), FOLDER], ids=["empty", "multipart", "folder"])
def test_what_is_stored_comes_back_until_it_is_deleted(host, tmp_path, content):
    key, other = put(content), put(b"other")
    storage().copy_out(key, tmp_path / "copy")
    assert read(storage().path(key)) == read(tmp_path / "copy") == content
    assert {listed for listed, _ in storage().listing()} == {key, other}

    storage().delete(key)
    storage().delete(key)
    assert [listed for listed, _ in storage().listing()] == [other]
    with pytest.raises(FileNotFoundError):
        storage().path(key)


def test_a_file_inside_a_folder_is_not_mistaken_for_its_namesakes(host):
    key = put({"test": b"1", "test.csv": b"2"})
    assert read(storage().path(f"{key}/test")) == b"1"
    assert read(storage().path(key)) == {"test": b"1", "test.csv": b"2"}


def test_downloads_resume(host):
    host.competition()
    ada, path = host.person("ada").join(), "/competitions/school/files/test.parquet"
    content = (host.bundle.public / "test.parquet").read_bytes()
    whole, head = ada.api("GET", path), ada.api("HEAD", path)
    assert whole.data == content
    assert whole.headers["Content-Disposition"] == "attachment; filename=test.parquet"
    assert (head.content_length, head.headers["ETag"]) == (len(content), whole.headers["ETag"])
    assert head.last_modified
    assert whole.cache_control.private

    def part(wanted, etag=whole.headers["ETag"]):
        reply = ada.api("GET", path, headers={"Range": f"bytes={wanted}", "If-Range": etag})
        return reply.status_code, reply.data

    assert part("1000-") == (206, content[1000:])
    assert part("0-9") == (206, content[:10])
    assert part("-7") == (206, content[-7:])
    assert part("1000-", '"another version"') == (200, content)
    assert part(f"{len(content)}-")[0] == 416
    assert ada.api("GET", path, headers={"If-None-Match": whole.headers["ETag"]}).status_code == 304


def test_the_real_web_server_streams_ranges_from_s3(tmp_path, toy_bundle, s3):
    home, store = tmp_path / "home", s3.new_store()
    with installation(home, toy_bundle, **store) as arena, Server(home, "serve", "--no-worker", **store) as server:
        arena.competition()
        ada, content = arena.person("ada").join(), os.urandom(3 * 2**20)
        url = f"{server.url}/api/v1/submissions/{server.submit('school', ada.token, content).json()['id']}/file"
        for start in (0, 2**20 + 1):
            headers = {"Authorization": f"Bearer {ada.token}"} | ({"Range": f"bytes={start}-"} if start else {})
            assert requests.get(url, headers=headers, timeout=60).content == content[start:]
    assert not list(home.glob("files/*/*"))


def test_hosts_that_share_no_disk_score_and_rescore(tmp_path, toy_bundle, s3):
    shared = s3.new_store() | {"database_url": f"sqlite:///{tmp_path / 'shared.sqlite3'}"}
    with installation(tmp_path / "web", toy_bundle, **shared) as web:
        round_ = web.competition().rounds[0]
        ada = web.person("ada").join()
        sent = ada.submit(0.4)

        def work():
            with installation(tmp_path / "worker", **shared) as worker:
                worker.work()

        work()
        assert ada.submission(sent)["public_score"] == score(answer(toy_bundle, 0.4), toy_bundle)["public"]["score"]
        assert ada.api("GET", f"/submissions/{sent}/file").data == answer_csv(toy_bundle, 0.4)
        cached = {path.name for path in (tmp_path / "worker/cache").rglob("*")}
        assert "test.parquet" in cached
        assert "train.parquet" not in cached

        (truth := tmp_path / "truth.csv").write_bytes(answer_csv(toy_bundle, 0.4))
        rescoring.start_rescore(None, round_, bundle_key=intake.store_corrected(round_, truth))
        work()
        assert ada.submission(sent)["public_score"] == pytest.approx(1)
        training = ada.api("GET", "/competitions/school/files/train.parquet").data
        assert training == (toy_bundle.public / "train.parquet").read_bytes()


def test_the_cache_drops_the_least_recently_used_and_nothing_in_use(tmp_path, s3, monkeypatch):
    with installation(tmp_path / "home", cache_gb=3500e-9, **s3.new_store()):
        in_use, *others = (put(bytes(1000)) for _ in range(5))

        def use(key):
            with current_app.app_context():
                return storage().path(key)

        pinned = storage().path(in_use)
        first, second = use(others[0]), use(others[1])
        use(others[0])
        third = use(others[2])
        assert [path.exists() for path in (pinned, first, second, third)] == [True, True, False, True]
        assert len(read(use(others[1]))) == 1000

        monkeypatch.setattr(file_cache, "MOST_ENTRIES", 2)
        last = use(others[3])
        assert set((tmp_path / "home/cache").glob("*/things/*")) == {last, pinned}
        assert len(read(use(put(bytes(5000))))) == 5000  # one file may exceed the bound


def test_an_outage_of_the_store_refuses_uploads_and_fails_no_job(tmp_path, toy_bundle, s3):
    home, store = tmp_path / "home", s3.new_store()
    with installation(home, toy_bundle, **store) as arena:
        arena.competition()
        sent = arena.person("ada").join().submit()
    with installation(home, toy_bundle, **store | {"s3_url": f"http://127.0.0.1:{free_port()}/arena"}) as arena:
        bob = arena.person("bob").join()
        assert bob.upload(answer_csv(toy_bundle)).status_code == 503
        assert bob.quota()["used"] == 0
        assert bob.get("/readyz").json == {"database": True, "storage": False, "workers": 0}
        assert arena.work() == ["score"]
        job = db.session.query(Job).filter_by(submission_id=sent).one()
        assert (job.status, job.attempts) == ("running", 0)
        assert "S3 store" in job.error


def test_a_wrong_key_is_named(tmp_path, s3):
    with (
        installation(tmp_path / "home", **s3.new_store() | {"s3_secret_key": "wrong"}),
        pytest.raises(StoreUnreachableError, match="Signature"),
    ):
        put(b"content")


def test_s3_needs_its_keys_given(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", environment(tmp_path, s3_url="http://127.0.0.1:1/arena"))
    with pytest.raises(InputError, match="CALOARENA_S3_URL needs CALOARENA_S3_ACCESS_KEY"):
        load_settings()
