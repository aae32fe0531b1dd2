"""Uploads that break off, meet a full disk, or lose their answer."""

import io
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from caloarena.app import uploads
from caloarena.app.database import db
from caloarena.app.models import Round
from caloarena.app.rules import accounts, organizing, submissions
from caloarena.app.storage import storage
from caloarena.cli import connection
from caloarena.cli.client import Client
from tests.support.bundles import answer, answer_csv
from tests.support.server import Server, wait_for
from tests.support.services import family_of
from tests.support.workers import count_jobs, installation


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("uploads") / "home", "serve", "--no-worker") as server:
        yield server


@pytest.fixture
def ada(web, toy_bundle, request):
    """A member of a competition of her own on the real server, named after the test."""
    with installation(web.home, toy_bundle) as arena:
        arena.competition(slug := request.node.name[:60], daily_limit=1)
        ada = arena.person(slug[:40]).join(slug)
        ada.slug, stored, jobs = slug, set(storage().listing()), count_jobs()

        def left_no_trace():
            wait_for(lambda: not list(storage().incoming.iterdir()))
            return (set(storage().listing()), count_jobs(), ada.quota(slug)["used"]) == (stored, jobs, 0)

        ada.left_no_trace = left_no_trace
        yield ada


def start_upload(web, ada, framing):
    """Send the first megabyte of a file, and return the connection."""
    body = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n' + b"1,1\n" * 2**18
    head = (
        f"POST /api/v1/competitions/{ada.slug}/submissions HTTP/1.1\r\nHost: arena\r\n"
        f"Authorization: Bearer {ada.token}\r\nContent-Type: multipart/form-data; boundary=b\r\n{framing}\r\n\r\n"
    )
    sender = socket.create_connection(("127.0.0.1", web.port))
    sender.sendall((head + (f"{len(body):x}\r\n" if "chunked" in framing else "")).encode() + body)
    wait_for(lambda: any(path.stat().st_size for path in storage().incoming.iterdir()))
    return sender


def web_process(web):
    return wait_for(lambda: family_of(web.process)[2:])[-1]


def test_a_sender_that_leaves(web, ada):
    for framing in ("Content-Length: 2000000", "Transfer-Encoding: chunked"):
        with start_upload(web, ada, framing):
            uploads.clear_leftovers()
            assert list(storage().incoming.iterdir())  # one that is still arriving is no leftover
        assert ada.left_no_trace()
    assert "Traceback" not in web.log.read_text()


def test_a_web_process_that_is_killed(web, ada):
    with start_upload(web, ada, "Content-Length: 2000000"):
        web_process(web).kill()
        assert ada.left_no_trace()


def test_a_disk_that_fills_during_the_upload(web, ada, toy_bundle):
    assert web.api("GET", "/competitions").ok
    limit = (process := web_process(web)).rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (8 * 2**20, limit[1]))
    try:
        reply = web.submit(ada.slug, ada.token, bytes(16 * 2**20))
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, limit)
    assert (reply.status_code, "disk is full" in reply.json()["message"]) == (507, True)
    assert ada.left_no_trace()
    assert web.submit(ada.slug, ada.token, answer_csv(toy_bundle)).status_code == 202


def test_the_last_of_the_disk_is_kept_for_the_database(ada, toy_bundle, monkeypatch):
    monkeypatch.setattr(uploads, "RESERVED_BYTES", 2**60)
    assert ada.upload(answer_csv(toy_bundle), ada.slug).status_code == 507
    assert ada.left_no_trace()


def test_the_client_sends_again_when_its_answer_is_lost(web, ada, toy_bundle, monkeypatch):
    request, answers = connection.Connection.request, []

    def lossy(self, method, *path, **options):
        answers.append(response := request(self, method, *path, **options))
        if method == "POST" and sum(each.status_code == 202 for each in answers) == 1:
            raise connection.UnreachableError("The connection broke.")
        return response

    monkeypatch.setattr(connection.Connection, "request", lossy)
    with Client(web.url, ada.token, progress=False) as client:
        sent = client.submit(ada.slug, answer(toy_bundle), check=False)
        assert [each.json()["id"] for each in answers if each.status_code == 202] == [sent["id"]] * 2
        assert len(client.submissions(ada.slug)) == 1


def send(person, content, key):
    file = {"file": (io.BytesIO(content), "answer.csv")}
    reply = person.api("POST", "/competitions/school/submissions", data=file, headers={"Idempotency-Key": key})
    return reply.json.get("id") or reply.status_code


@pytest.mark.usefixtures("noon")
def test_a_key_is_replayed_at_the_limit_and_after_the_deadline_for_its_own_team_and_file(arena):
    school = arena.competition(daily_limit=1)
    ada, bob = (arena.person(name).join() for name in ("ada", "bob"))
    first = send(ada, b"one", "key")
    assert [send(ada, b"one", "key"), send(ada, b"two", "key"), send(ada, b"one", "new")] == [first, 409, 429]
    assert [send(bob, b"one", "k" * 201), send(bob, b"one", "key")] == [400, first + 1]
    organizing.change_settings(None, school, {"accepts_late": False})
    organizing.advance(None, school.rounds[0], "closes_at")
    assert [send(ada, b"one", "key"), send(ada, b"one", "new")] == [first, 403]
    assert (ada.quota()["used"], count_jobs(kind="score")) == (1, 2)


@pytest.mark.usefixtures("noon")
def test_a_form_that_is_sent_twice_is_charged_once_and_still_takes_another_file(arena):
    arena.competition(daily_limit=3)
    ada, page = arena.person("ada").join(), "/competitions/school/submissions"

    def open_form():
        return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]+)"', ada.get(page).text))

    def used_after(form, content):
        assert ada.post(page, **form, file=(io.BytesIO(content), "answer.csv")).status_code == 302
        return ada.quota()["used"]

    form = open_form()
    assert [used_after(form, content) for content in (b"one", b"one", b"two")] == [1, 1, 2]
    form = open_form()
    assert [used_after(form, content) for content in (b"one", b"one")] == [3, 3]


def test_copies_that_arrive_together_make_one_submission(arena):
    round_id = arena.competition(daily_limit=1).rounds[0].id
    arena.person("ada").join()

    def submit(copy):
        with arena.app.app_context():
            (path := storage().incoming / str(copy)).write_bytes(b"one")
            round_, upload = db.session.get(Round, round_id), submissions.Upload(path, "a.csv")
            return submissions.submit(accounts.get_user("ada"), round_, upload, key="key").id

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(submit, range(6))) == {1}
    assert sum(key.startswith("submissions") for key, _ in storage().listing()) == 1
