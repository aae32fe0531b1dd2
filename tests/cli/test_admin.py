"""Each admin command, in the test's own process, on the `arena` installation."""

import contextvars
import io
import json
import zipfile

import pytest
from click.testing import CliRunner

from caloarena.app import factory
from caloarena.app.database import db
from caloarena.app.storage import storage
from caloarena.cli.main import main
from tests.support.bundles import answer_csv


@pytest.fixture
def admin(arena, monkeypatch, tmp_path):
    monkeypatch.setattr(factory, "open_installation", lambda: arena.app)
    monkeypatch.chdir(tmp_path)

    def run(line, *more, fails=False):
        db.session.rollback()
        result = contextvars.Context().run(CliRunner().invoke, main, ["admin", *line.split(), *map(str, more)])
        assert (result.exit_code != 0) == fails, result.output
        assert not fails or isinstance(result.exception, SystemExit), result.exception
        return result.stderr if fails else result.stdout

    return run


def test_an_organizer_runs_a_competition_from_the_command_line(arena, admin, tmp_path):
    admin("add-user host --organizer")
    admin("--as host add-competition --slug school --daily-limit 1", arena.bundle.root)
    code = admin("--as host invite school --days 2 --label class").strip().rpartition("/")[2]
    ada, bo = arena.person("ada").join(invite=code), arena.person("bo").join(invite=code)
    assert json.loads(admin("invites school --revoke 1 --json"))[0]["valid"] is False

    assert json.loads(admin("set school --team-size 3 --merge-deadline 2097-07-20T12:00+02:00")) | {"title": ""} == {
        "title": "",
        "slug": "school",
        "is_open": False,
        "daily_limit": 1,
        "team_size": 3,
        "final_count": 2,
        "accepts_late": True,
        "merge_deadline": "2097-07-20T10:00:00Z",
    }
    (tmp_path / "rules.md").write_text("Be kind.", encoding="utf-8-sig")
    admin("page school rules --file rules.md")
    assert admin("page school rules") == "Be kind.\n"
    (tmp_path / "rules.md").write_text("Be kind to Zoë.", encoding="cp1252")
    assert "not UTF-8" in admin("page school rules --file rules.md", fails=True)
    (tmp_path / "rules.md").write_text("")
    assert "is empty" in admin("page school rules --file rules.md", fails=True)
    admin("announce school Welcome Hello")
    assert "Welcome" in ada.get("/competitions/school").text

    admin("grant school ada 1")
    ada.submit(0.1), ada.submit(0.2), bo.submit(0.1)
    (tmp_path / "mine.csv").write_bytes(answer_csv(arena.bundle, 0.5))
    admin("add-benchmark school Lecture mine.csv")
    job = json.loads(admin("jobs school --json"))[-1]["job"]
    admin("cancel school", job), admin("retry school", job)
    arena.work()
    assert (tmp_path / "mine.csv").exists()
    assert [each["team"] for each in json.loads(admin("identical school --json"))] == ["ada", "bo"]
    admin("disqualify school bo --reason Copied")
    assert [team["disqualified_for"] for team in json.loads(admin("teams school --json"))] == [None, "Copied", None]
    admin("reinstate school bo"), admin("mark-benchmark school bo")

    admin("solution school --out truth.csv")
    assert "Usage" not in (tmp_path / "truth.csv").read_text()
    assert "Choose from" in admin("rescore school --truth truth.csv --metric luck", fails=True)
    assert sum(key.startswith("bundles") for key, _ in storage().listing()) == 1
    admin("--as host rescore school --truth truth.csv --metric homogeneity")
    arena.work()
    assert "not been revealed" in admin("export school private.csv", fails=True)
    admin("reveal school"), admin("compare-solutions school")
    final = json.loads(admin("export school private.json"))  # with no worker in between
    arena.work()
    assert final["metric"]["name"] == "homogeneity"
    assert [(entry["rank"], entry["team"]) for entry in final["entries"]] == [
        (1, "ada"),
        (None, "bo"),
        (None, "Lecture"),
    ]
    admin("export school results.zip --out results.zip")
    assert {"private.csv", "results.tex", "figures.html"} < set(zipfile.Path(tmp_path / "results.zip").root.namelist())

    admin("clone school next"), admin("add-round next --name Second", arena.bundle.root)
    admin("schedule next --round 2 --opens now")
    listed = json.loads(admin("--as host competitions --json"))
    assert [(each["slug"], bool(each["opens_at"])) for each in listed] == [
        ("school", True),
        ("next", False),
        ("next", True),
    ]
    admin("delete-round next 1")
    assert "have submitted" in admin("delete-round school 1", fails=True)
    assert {entry["who"] for entry in json.loads(admin("audit school --json"))} == {"host", "(operator)"}


def test_a_competition_is_renamed_and_deleted(arena, admin):
    arena.competition("shcool")
    admin("set shcool --slug school")
    arena.person("ada").join().submit()
    assert "Aborted" in admin("delete-competition school", fails=True)  # nobody types the slug
    assert "--with-submissions" in admin("delete-competition school --confirm school", fails=True)
    admin("delete-competition school --confirm school --with-submissions")
    assert json.loads(admin("competitions --json")) == []


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("2097-07-21 23:59 Europe/Zurich", "2097-07-21T21:59:00Z"),
        ("2097-12-21T23:59 America/New_York", "2097-12-22T04:59:00Z"),
        ("2097-07-21 23:59+02:00", "2097-07-21T21:59:00Z"),
        ("none", None),
    ],
)
def test_a_time_takes_a_zone_or_an_offset_and_other_dates_stay(arena, admin, typed, stored):
    arena.competition()
    before = json.loads(admin("schedule school --closes 2098-01-01T00:00Z"))
    assert json.loads(admin("schedule school --closes", typed)) == before | {"closes_at": stored}
    assert "clocks change" in admin("schedule school --closes", "2097-10-27 02:30 Europe/Zurich", fails=True)
    assert "date and a time" in admin("schedule school --closes", "2097-10-27 Europe/Zurich", fails=True)


def test_chosen_baselines_are_queued_and_cancelled_together(arena, admin):
    arena.competition()
    admin("run-baselines school kmeans dbscan")
    arena.work(most=1)
    queued = [job for job in json.loads(admin("jobs school --json")) if job["status"] == "queued"]
    assert sorted(filter(None, (job["team"] for job in queued))) == ["dbscan", "kmeans"]
    admin("cancel school", *(job["job"] for job in queued))
    assert arena.work() == []


def test_writeups_and_code_are_collected_under_safe_names(arena, admin, tmp_path):
    arena.competition()
    ada = arena.person("ada").join()
    ada.post("/competitions/school/team/name", name="../Duck")
    ada.post("/competitions/school/writeup", text="Strips.", code=(io.BytesIO(b"print(1)"), "my strips.py"))
    admin("writeups school --out all")
    assert {path.name: path.read_text() for path in tmp_path.glob("all/*Duck/*")} == {
        "writeup.md": "# ../Duck\n\nStrips.\n",
        "code-my_strips.py": "print(1)",
    }
    assert "exists" in admin("writeups school --out all", fails=True)


def test_an_organizer_reaches_only_their_own_and_installs_no_code(arena, admin, tmp_path):
    arena.competition(owner=arena.person("host", organizer=True))
    arena.person("other")
    assert "may not create" in admin("--as other add-competition --slug theirs", arena.bundle.root, fails=True)
    admin("promote other")
    for line in ("invite school", "teams school", "reveal school", "audit school", "export school public.csv"):
        assert "does not organize" in admin(f"--as other {line}", fails=True)
    (tmp_path / "metric.py").write_text("def score(solution, submission, name): return 0")
    for line in ("install-metric school mine metric.py --better lower", "solution school --out a.csv", "add-user x"):
        assert "operator" in admin(f"--as host {line}", fails=True)
    admin("--as host add-organizer school other")
    assert "/invite/" in admin("--as other invite school")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("schedule school --closes 2097-07-01T12:00", "offset"),
        ("schedule nowhere", "no competition"),
        ("set school --daily-limit 0", "between 1 and"),
        ("rescore school --metric luck", "Choose from"),
        ("add-competition . --slug new", "not a bundle"),
        ("grant school nobody 1", "no team"),
        ("run-baselines school robust", "Choose from"),
        ("reset-link nobody", "no user"),
    ],
)
def test_bad_input_gets_a_message(arena, admin, line, words):
    arena.competition()
    assert words in admin(line, fails=True)
