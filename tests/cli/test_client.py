"""The Python client and the participant's commands, against a real server and worker."""

import gzip
import json
import os
import socket
import tracemalloc
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from werkzeug.formparser import parse_form_data
from werkzeug.test import create_environ

from caloarena.cli import connection, credentials, downloads, uploads
from caloarena.cli.client import Client
from caloarena.cli.connection import ApiError, UnreachableError
from caloarena.cli.main import main
from caloarena.scorer.errors import CaloArenaError, InputError, SubmissionError
from caloarena.scorer.task import get_task
from tests.support.bundles import answer, answer_csv
from tests.support.relay import Relay

SLUG = "clients"


@pytest.fixture(autouse=True)
def own_computer(tmp_path, monkeypatch):
    """Give each test an empty home and working folder."""
    for variable in ("CALOARENA_URL", "CALOARENA_TOKEN", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(connection, "RETRY_DELAYS", (0, 0))


@pytest.fixture(scope="module")
def server(embedded_server, toy_bundle):
    embedded_server.add_competition(toy_bundle, SLUG, "--open", "--daily-limit", "1000")
    return embedded_server


@pytest.fixture(scope="module")
def account(server):
    account = server.add_user("client-ada")
    server.api("POST", f"/competitions/{SLUG}/join", account["token"]).raise_for_status()
    return account


@pytest.fixture
def relay(server):
    with Relay(server) as relay:
        yield relay


@pytest.fixture
def client(relay, account):
    with Client(relay.url, account["token"], progress=False) as client:
        yield client


@pytest.fixture
def logged_in(server, account):
    credentials.remember(server.url, account["token"])


def run(*arguments, typed=None, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), input=typed, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(*arguments, status=0):
    return json.loads(run(*arguments, "--json", status=status).stdout)


def test_a_student_goes_from_invitation_to_leaderboard(server, toy_bundle, tmp_path):
    server.add_competition(toy_bundle, "invited", "--daily-limit", "1")
    link = server.run("admin", "invite", "invited").stdout.strip()
    student = server.add_user("client-student")

    run("login", link, typed=f"{student['name']}\n{student['password']}\n")
    assert "invited" not in run("list").stdout
    assert "invitation" in run("join", "invited", status=1).stderr
    joined = run("join", "invited", "--invite", link)
    assert server.api("GET", "/competitions/invited", student["token"]).json()["rules"].split("\n")[0] in joined.stderr
    assert "accepted the rules of invited" in run("join", link).stderr
    assert {"slug": "invited", "joined": True}.items() <= as_json("list")["competitions"][-1].items()

    assert "invited/test.parquet" in run("download", "invited").stdout.split()
    for file in toy_bundle.public.iterdir():
        assert (tmp_path / "invited" / file.name).read_bytes() == file.read_bytes()

    (tmp_path / "answer.csv").write_bytes(answer_csv(toy_bundle))
    result = as_json("submit", "invited", "answer.csv", "-m", 'first "try" ü', "--wait")
    assert (result["status"], result["public_score"]) == ("scored", pytest.approx(1))
    assert not (tmp_path / ".cache").exists()  # the downloaded sample served for the check
    assert "no submissions left today" in run("submit", "invited", "answer.csv", status=1).stderr

    history = run("submissions", "invited")
    assert 'first "try" ü' in history.stdout
    assert "0 of 1 submissions" in history.stderr
    assert run("leaderboard", "invited").stdout.splitlines()[1].split()[:3] == ["1", "client-student", "1.00000"]
    assert as_json("leaderboard", "invited")["entries"][0]["tied_with_leader"]
    assert "not been revealed" in run("leaderboard", "invited", "--private", status=1).stderr


@pytest.mark.usefixtures("logged_in")
def test_a_submission_that_fails_on_the_server_exits_non_zero_with_the_cause(tmp_path):
    (tmp_path / "short.csv").write_text("uniqueID,clusterID\n0,1\n")
    result = run("submit", SLUG, "short.csv", "--no-check", "--wait", "--json", status=1)
    assert json.loads(result.stdout)["status"] == "failed"
    assert "missing" in result.stderr


def test_a_kept_token_goes_to_its_own_server_only(server, relay, account, monkeypatch):
    run("login", server.url, "--token", typed=account["token"] + "\n")
    assert (credentials.config_folder() / "credentials.json").stat().st_mode & 0o077 == 0
    assert as_json("submissions", SLUG)["quota"]["limit"] == 1000

    monkeypatch.setenv("CALOARENA_URL", relay.url)
    assert "not logged in" in run("submissions", SLUG, status=1).stderr
    monkeypatch.setenv("CALOARENA_URL", server.url)
    monkeypatch.setenv("CALOARENA_TOKEN", account["token"])
    with Client(relay.url) as other, pytest.raises(ApiError):
        other.me()
    assert relay.sent.count(b"GET ") == 2
    assert b"Authorization" not in relay.sent


@pytest.mark.usefixtures("logged_in")
def test_a_wrong_password_or_token_is_not_kept_and_logout_forgets(server, account):
    assert "password is wrong" in run("login", "--name", account["name"], typed="guess\n", status=1).stderr
    assert "unknown or revoked" in run("login", "--token", typed="calo_guess\n", status=1).stderr
    assert credentials.find_token(server.url) == account["token"]
    run("logout")
    assert credentials.find_token(server.url) is None


@pytest.mark.parametrize("url", ["arena.example.org", "ftp://host", "http://", "http://host:port", "http://a:b@host"])
def test_what_is_no_address_is_refused(url):
    with pytest.raises(InputError, match="not a server's address"):
        Client(url)


def test_without_a_server_the_message_says_what_to_do():
    assert "caloarena login URL" in run("list", status=1).stderr
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(UnreachableError, match="Connection refused"):
            Client(f"http://127.0.0.1:{closed.getsockname()[1]}").competitions()


def test_a_download_outlasts_broken_connections(client, relay, toy_bundle, monkeypatch):
    monkeypatch.setattr(downloads, "_BLOCK_BYTES", 1024)
    relay.cut_after = 8192
    path = client.download(SLUG, "test.parquet")["test.parquet"]
    assert path.read_bytes() == (toy_bundle.public / "test.parquet").read_bytes()
    assert relay.sent.count(b"Range: bytes=") > 2


def test_an_interrupted_download_resumes_in_the_next_run(client, relay, toy_bundle, tmp_path, monkeypatch):
    def interrupt(self, _bytes):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(downloads, "_BLOCK_BYTES", 30_000)
        patch.setattr("tqdm.tqdm.update", interrupt)
        with pytest.raises(KeyboardInterrupt):
            client.download(SLUG, "test.parquet")
    (tmp_path / SLUG / "test.parquet.0123abcd.part").write_text("of a version that is gone")
    assert not (tmp_path / SLUG / "test.parquet").exists()

    path = client.download(SLUG, "test.parquet")["test.parquet"]
    assert b"Range: bytes=30000-" in relay.sent
    assert path.read_bytes() == (toy_bundle.public / "test.parquet").read_bytes()
    assert [file.name for file in path.parent.iterdir()] == ["test.parquet"]


def test_current_files_are_skipped_and_edited_ones_kept(client, relay, toy_bundle):
    sample = client.download(SLUG)["sample_submission.csv"]
    before = relay.received
    client.download(SLUG)
    assert relay.received - before < sample.stat().st_size

    sample.write_text("my work")
    with pytest.raises(InputError, match="--force"):
        client.download(SLUG)
    assert sample.read_text() == "my work"
    client.download(SLUG, force=True)
    assert sample.read_bytes() == (toy_bundle.public / sample.name).read_bytes()
    with pytest.raises(InputError, match=r"no file truth\.csv\. It has"):
        client.download(SLUG, "truth.csv")


def test_a_listed_name_cannot_lead_out_of_the_folder(client, monkeypatch):
    monkeypatch.setattr(client, "files", lambda *_, **__: [{"name": "../.bashrc"}])
    with pytest.raises(CaloArenaError, match="not a plain file name"):
        client.download(SLUG)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.head(-3), "3 missing ids"),
        (lambda table: table.rename({"clusterID": "guess"}), "no column"),
        (lambda table: table.with_columns(pl.col("clusterID").shift()), "empty"),
    ],
)
def test_a_wrong_file_is_refused_before_the_upload(client, relay, toy_bundle, tmp_path, spoil, message):
    spoil(answer(toy_bundle)).write_csv(tmp_path / "wrong.csv")
    with pytest.raises(SubmissionError, match=message):
        client.submit(SLUG, "wrong.csv")
    assert b"POST" not in relay.sent


def test_the_sample_is_fetched_once_and_text_travels_compressed(client, relay, server, toy_bundle, tmp_path):
    (tmp_path / "answer.csv").write_bytes(content := answer_csv(toy_bundle))
    first, second = (client.submit(SLUG, "answer.csv", compress=compress)["id"] for compress in (True, False))
    kept = [server.api("GET", f"/submissions/{each}/file", client.token).content for each in (first, second)]
    assert gzip.decompress(kept[0]) == kept[1] == content
    assert relay.sent.count(f"GET /api/v1/competitions/{SLUG}/files/sample_submission".encode()) == 1


@pytest.mark.parametrize("as_frame", [lambda table: table, lambda table: table.to_pandas().sample(frac=1)])
def test_frames_are_submitted_and_can_be_chosen_as_finals(client, toy_bundle, as_frame):
    result = client.submit(SLUG, as_frame(answer(toy_bundle, wrong=0.3)), wait=True)
    assert 0.2 < result["public_score"] == result["metrics"]["public"]["score"] < 0.8
    client.choose_finals(SLUG, np.array([result["id"]]))
    assert [each["id"] for each in client.submissions(SLUG) if each["final"]] == [result["id"]]


def test_what_is_no_table_is_refused(client):
    for submission in ("absent.csv", [1, 2], pd.DataFrame({"clusterID": [1, "a"]})):
        with pytest.raises(InputError):
            client.submit(SLUG, submission)


def test_the_check_knows_each_task_s_forms():
    continuation, pairs = get_task("continuation"), pl.DataFrame({"pairID": [0, 1], "score": [0.0, 1.0]})
    continuation.check_submission(pl.DataFrame({"uniqueID": [5], "e0": [0.5]}), pairs)
    with pytest.raises(SubmissionError, match="1 missing id"):
        continuation.check_submission(pairs.head(1), pairs)
    energies = pl.DataFrame({"id": [0, 1], "energy": [1.0, float("nan")]})
    with pytest.raises(SubmissionError, match="energy"):
        get_task("energy").check_submission(energies, energies.with_columns(energy=1.0))


def test_a_large_upload_is_never_held_in_memory(server, account, tmp_path):
    with (tmp_path / "large.parquet").open("wb") as file:
        file.write(b"PAR1")
        file.truncate(64 * 2**20)
    tracemalloc.start()
    try:
        with Client(server.url, account["token"], progress=False) as client:
            client.submit(SLUG, "large.parquet", check=False)
        assert tracemalloc.get_traced_memory()[1] < 8 * 2**20
    finally:
        tracemalloc.stop()


@settings(derandomize=True, deadline=None, max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(note=st.text(max_size=30), content=st.binary(max_size=300))
def test_any_note_and_content_survive_compression_and_the_form(tmp_path, monkeypatch, note, content):
    monkeypatch.setattr(uploads, "_COMPRESSED_BLOCK_BYTES", 7)
    (folder := tmp_path / uuid.uuid4().hex).mkdir()
    (path := folder / 'a "b"\r\n.csv').write_bytes(b"id\n" + content)
    body = uploads.MultipartBody(uploads.compressed(path, folder, progress=False), note, lambda _: None)
    data = b"".join(body)
    assert len(data) == len(body)
    _, form, files = parse_form_data(create_environ(method="POST", data=data, content_type=body.content_type))
    assert form["note"] == note
    with files["file"].stream as stream:
        assert gzip.decompress(stream.read()) == b"id\n" + content


def test_a_file_that_changes_during_the_upload_is_not_submitted(tmp_path):
    (path := tmp_path / "answer.parquet").write_bytes(b"12345")
    body = uploads.MultipartBody(path, "", lambda _: os.truncate(path, 2))
    with pytest.raises(InputError, match="changed while"):
        list(body)
