import csv
import io
import json
import re
import shutil
import zipfile
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest

from caloarena.app import clock
from caloarena.app.rules import (
    changes,
    competitions,
    console,
    exports,
    inviting,
    markdown_pages,
    moderation,
    organizing,
    teams,
    viewers,
)
from caloarena.app.rules.errors import RuleError
from tests.support.bundles import answer_csv, small_bundle
from tests.support.time_travel import travel

MANAGE = "/competitions/school/manage"


@pytest.fixture
def host(arena):
    return arena.person("host", organizer=True)


@pytest.fixture
def school(arena, host):
    return arena.competition(owner=host)


def open_form(host, zone):
    """Return the schedule form's fields, as a browser in this zone would send them back."""
    host.browser.set_cookie("zone", zone)
    form = {}
    for name, value in re.findall(r'name="(\w+_at|name)"[^>]* value="([^"]*)"', host.get(f"{MANAGE}/rounds").text):
        form.setdefault(name, []).append(value)
    return form


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "No/Such", "../x"])
@pytest.mark.parametrize("deadline", ["2097-10-27T00:30:10", "2097-10-27T01:30:10", "2097-11-03T06:30:59"])
def test_saving_a_form_never_moves_a_deadline(host, school, zone, deadline):
    round_, deadline = school.rounds[0], datetime.fromisoformat(deadline).replace(tzinfo=UTC)
    organizing.schedule(None, round_, {"closes_at": deadline})
    opened, form = round_.opens_at, open_form(host, zone)
    host.browser.set_cookie("zone", "Asia/Tokyo")  # the laptop has travelled meanwhile
    assert host.post(f"{MANAGE}/rounds", **form | {"name": "Main"}).status_code == 302
    assert (round_.name, round_.opens_at, round_.closes_at) == ("Main", opened, deadline)


def test_an_old_form_leaves_a_colleagues_new_deadline_alone(host, school):
    form, deadline = open_form(host, "Europe/Berlin"), datetime(2097, 1, 1, tzinfo=UTC)
    organizing.schedule(None, school.rounds[0], {"closes_at": deadline})
    host.post(f"{MANAGE}/rounds", **form)
    assert school.rounds[0].closes_at == deadline


@pytest.mark.parametrize(
    ("typed", "stored_hour"),
    [("2097-07-01T12:00", 10), ("2097-12-01T12:00", 11), ("2097-10-27T02:30", None), ("2097-03-31T02:30", None)],
)
def test_a_typed_time_takes_the_offset_of_its_own_date_or_is_refused(host, school, typed, stored_hour):
    form = open_form(host, "Europe/Berlin")
    form["closes_at"][0] = typed
    reply = host.post(f"{MANAGE}/rounds", **form)
    assert getattr(school.rounds[0].closes_at, "hour", None) == stored_hour
    assert ("clocks change" in reply.text) == (stored_hour is None)


def test_a_second_round_from_a_zip_is_hidden_until_it_opens_and_has_its_own_board(arena, host, school, tmp_path):
    ada, second = arena.person("ada").join(), small_bundle(tmp_path, seed=2)
    first = ada.submit(0.5)
    with open(shutil.make_archive(tmp_path / "b", "zip", tmp_path, "bundle"), "rb") as zipped:  # noqa: PTH123
        host.post(f"{MANAGE}/rounds/new", bundle=zipped, name="Final")
    arena.work()
    assert ada.api("GET", "/competitions/school/files?round=2").status_code == 404
    assert "Final<" not in ada.get("/competitions/school").text
    host.post(f"{MANAGE}/rounds/opens_at/now?round=2")
    ada.upload(answer_csv(second))
    arena.work()
    assert ada.board()[0]["score"] == pytest.approx(1)
    assert ada.api("GET", "/competitions/school/leaderboard?round=1").json["entries"][0]["submission_id"] == first


def zip_of(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("query", "field", "content", "cause"),
    [
        ("", "bundle", b"not a zip", "nor a zip"),
        ("", "bundle", zip_of({"../../../../../escaped": "x"}), "exactly one competition.toml"),
        ("", "bundle", zip_of({"competition.toml": "format_version = 99"}), "Upgrade"),
        ("?task=clustering", "labelled", b"a,b\n1,2\n", "mine.csv"),
    ],
    ids=["no zip", "a path", "a newer format", "other columns"],
)
def test_bad_data_fails_with_its_cause_and_adds_no_round(arena, host, school, query, field, content, cause):
    host.post(f"{MANAGE}/rounds/new{query}", public_fraction=0.5, **{field: (io.BytesIO(content), "mine.csv")})
    arena.work()
    assert cause in host.get(f"{MANAGE}/rounds").text
    assert len(school.rounds) == 1
    assert not list(arena.settings.home.parent.rglob("escaped"))


def test_a_clone_is_a_private_draft_with_the_pages_and_data_but_no_people(arena, host, school):
    markdown_pages.save_page(host.user, school, "prizes", None, "A *cake*.")
    organizing.change_settings(host.user, school, {"daily_limit": 7})
    ada = arena.person("ada").join()
    host.post("/new", title="Next year", slug="next", original="school")
    clone = competitions.get_competition(host.user, "next")
    assert (clone.daily_limit, clone.is_open, clone.rounds[0].opens_at) == (7, False, None)
    assert "<em>cake</em>" in host.get("/competitions/next/pages/prizes").text
    assert host.get("/competitions/next/data/test.parquet").status_code == 200
    assert ada.get("/competitions/next").status_code == 404
    with pytest.raises(RuleError, match="does not organize"):
        organizing.clone(arena.person("other", organizer=True).user, school, "theirs")


def test_the_preview_hides_what_participants_cannot_see(arena, host):
    arena.competition(owner=host, draft=True)
    assert "test.parquet" in host.get("/competitions/school/data").text
    host.post(f"{MANAGE}/preview")
    page = host.get("/competitions/school/data").text
    assert ("not out yet" in page, "test.parquet" in page, ">Manage<" in page) == (True, False, False)
    host.post(f"{MANAGE}/preview")
    assert ">Manage<" in host.get("/competitions/school/data").text


def test_the_preview_shows_a_participants_tabs_and_stores_no_team(arena, host, school):
    arena.person("ada").join().submit()
    host.post(f"{MANAGE}/preview")
    for tab, words in (("team", "Team up"), ("finals", "Nothing to choose from"), ("submissions", 'type="file"')):
        assert f'href="/competitions/school/{tab}"' in host.get("/competitions/school").text
        assert words in host.get(f"/competitions/school/{tab}").text
    assert "A preview changes nothing" in host.post("/competitions/school/team/name", name="Staff").text
    assert [team.name for team, _ in moderation.teams_with_counts(school)] == ["ada"]


def test_a_new_slug_keeps_the_people_and_their_invitation(arena, host, school):
    arena.competition("taken")
    link, ada = inviting.invite_link(inviting.create_invite(host.user, school)), arena.person("ada").join()
    form = {"title": "School", "daily_limit": 20, "team_size": 5, "final_count": 2}
    assert "already a competition" in host.post(MANAGE, slug="taken", **form).text
    assert "lower-case" in host.post(MANAGE, slug="Our School", **form).text
    assert host.post(MANAGE, slug="summer", **form).location == "/competitions/summer/manage"
    assert ada.get(urlsplit(link).path).location == "/competitions/summer"
    assert ada.get("/competitions/school").status_code == 404


def test_organizers_are_warned_of_links_that_open_on_the_server_only(arena, host, school):
    inviting.create_invite(host.user, school)
    for address, warned in (("http://127.0.0.1:8000", True), ("http://arena.example.org", False)):
        arena.settings.remember_address(address)
        assert ("own machine" in host.get(f"{MANAGE}/invitations").text) == warned


def test_people_discuss_and_only_organizers_announce_or_remove_others_posts(arena, host, school):
    ada, bo, board = arena.person("ada").join(), arena.person("bo").join(), "/competitions/school/discussion"
    topic = ada.post(board, title="Which k?", body="I use 40.").location
    bo.post(topic, body="Try fewer.")
    assert "Try fewer." in ada.get(topic).text
    assert "does not organize" in ada.post(board, title="Deadline moved", body="Really", announce="y").text
    host.post(board, title="Lunch is at one", body="Upstairs", announce="y")
    assert "Lunch is at one" in bo.get("/competitions/school/data").text
    assert bo.post(f"{topic}/remove").status_code == 403
    host.post(f"{topic}/remove")
    assert ada.get(topic).status_code == 404
    assert [entry.action.split()[0] for entry in changes.audit_log(school)[:2]] == ["Removed", "Announced:"]


def test_what_people_type_stays_text_in_pages_and_exports(arena, host, school):
    name = r"""=1+<script>x</script>;"\input{a}_%"""
    ada = arena.person("ada").join()
    teams.rename(ada.user, school, name)
    ada.submit()
    arena.work()
    markdown = "<img src=x onerror=alert(1)> [a](javascript:alert(1)) \0"
    pages = [ada.post("/competitions/school/discussion", title=name, body=markdown).location]
    pages += ["/competitions/school/leaderboard", f"{MANAGE}/teams", f"{MANAGE}/results", f"{MANAGE}/console"]
    for reply in map(host.get, pages):
        assert "&lt;script&gt;x" in reply.text
        assert not re.search(r'<script>|<img src=x|href="javascript', reply.text)
        assert "script-src 'self';" in reply.headers["Content-Security-Policy"]

    def exported(file):
        return exports.export(host.user, school.rounds[0], file).decode()

    for file in ("public.csv", "submissions.csv"):
        assert next(csv.DictReader(io.StringIO(exported(file))))["team"] == f"'{name}"
    assert json.loads(exported("public.json"))["entries"][0]["team"] == name
    assert r"\textbackslash{}input\{a\}\_\%" in exported("results.tex")


def test_a_refused_action_leaves_no_audit_entry(host, school):
    before = len(changes.audit_log(school))
    assert host.post(f"{MANAGE}/jobs/999/retry").status_code == 404
    assert len(changes.audit_log(school)) == before
    assert console.overview(school).failed == []


def test_no_pages_query_count_grows_with_its_rows(arena, host, school):
    host.join()
    topic = host.post("/competitions/school/discussion", title="First", body="Text").location
    paths = ["/", "/account", topic, "/api/v1/competitions"]
    paths += [f"/competitions/school/{page}" for page in ("leaderboard", "submissions", "finals", "team", "discussion")]
    paths += [f"{MANAGE}/{page}" for page in ("teams", "teams/1", "console", "invitations", "audit", "results")]
    paths += [f"{MANAGE}/results/{name}" for name in ("submissions.csv", "results.zip")]

    def grow_and_count(first, last):
        for number in range(first, last):
            person = arena.person(f"user{number}").join()
            person.submit(), host.submit(), person.upload(b"broken")
            person.post(topic, body="Reply"), person.post("/competitions/school/discussion", title="A", body="B")
            person.post("/competitions/school/writeup", text="Method")
            inviting.create_invite(host.user, school), arena.competition(f"other{number}")
        arena.work()
        counts = {}
        for path in paths * 2:  # the first pass fills the caches
            with arena.counting_queries() as statements:
                assert host.get(path).status_code == 200
            counts[path] = len(statements)
        return counts

    assert grow_and_count(0, 2) == grow_and_count(2, 6)


def test_a_slip_reveals_neither_a_draft_nor_at_a_time_that_has_passed(arena, monkeypatch):
    round_ = arena.competition(draft=True).rounds[0]
    with pytest.raises(RuleError, match="not opened"):
        organizing.advance(None, round_, "reveals_at")
    organizing.advance(None, round_, "opens_at")
    travel(monkeypatch, days=1)
    morning = clock.now() - timedelta(hours=3)
    with pytest.raises(RuleError, match="has passed"):
        organizing.schedule(None, round_, {"closes_at": morning, "reveals_at": morning})


def test_an_organizers_team_cannot_be_given_a_rank(host, school):
    host.join()
    assert "organizes" in host.post(f"{MANAGE}/teams/1/rank").text
    assert viewers.team_of(host.user, school).is_benchmark


def test_a_new_page_takes_any_title(host, school):
    assert 'value="FAQ &amp; tips"' in host.get(f"{MANAGE}/pages?name=FAQ+%26+tips").text
    host.post(f"{MANAGE}/pages?name=FAQ+%26+tips", title="FAQ & tips", body="Ask us.")
    assert "Ask us." in host.get("/competitions/school/pages/faq-tips").text


@pytest.mark.parametrize("fraction", ["20", "nan"])
def test_a_wrong_fraction_is_refused_by_the_form(host, school, fraction):
    path = f"{MANAGE}/rounds/new?task=clustering"
    assert re.search(r'max="1"[^>]* name="test_fraction"[^>]* type="number"', host.get(path).text)
    reply = host.post(path, public_fraction=0.5, test_fraction=fraction, labelled=(io.BytesIO(b"x"), "a.csv"))
    assert (reply.status_code, "Test fraction" in reply.text) == (400, True)
