import io
from contextlib import nullcontext
from datetime import timedelta

import pytest

from caloarena.app import clock
from caloarena.app.rules import (
    competitions,
    inviting,
    moderation,
    organizing,
    submissions,
    teams,
    writeups,
)
from caloarena.app.rules.errors import RuleError
from caloarena.app.rules.viewers import team_of
from tests.support.time_travel import travel


@pytest.fixture
def school(arena, noon):
    return arena.competition(daily_limit=3)


@pytest.fixture
def pair(arena, school):
    return arena.person("ada").join(), arena.person("bo").join()


def merge(school, host, guest):
    return teams.merge(guest.user, school, team_of(host.user, school).join_code.upper())


def test_an_invitation_opens_a_private_competition_until_it_expires_or_is_revoked(arena, monkeypatch):
    school, other = arena.competition(is_open=False), arena.competition("other", is_open=False)
    lasting, brief = (inviting.create_invite(None, school, days=days) for days in (9, 1))
    ada, bo = arena.person("ada"), arena.person("bo")

    def join(person, invite, slug="school"):
        return person.api("POST", f"/competitions/{slug}/join", json={"invite": invite and invite.code}).status_code

    assert join(ada, None) == join(ada, lasting, other.slug) == 404
    assert join(ada, brief) == join(ada, None) == 200
    travel(monkeypatch, days=2)
    inviting.revoke_invite(None, school, lasting.id)
    assert join(bo, brief) == join(bo, lasting) == 404
    assert ada.board() == []


def test_joining_in_the_browser_needs_the_rules_accepted(arena, school):
    ada = arena.person("ada")
    assert "Accept the rules" in ada.post("/competitions/school/join").text
    assert team_of(ada.user, school) is None
    ada.post("/competitions/school/join", accept="y")
    assert team_of(ada.user, school).name == "ada"


def test_a_merge_keeps_submissions_writeups_and_no_more_finals_than_allowed(arena, school, pair):
    ada, bo = pair
    kept, mine, theirs = ada.submit(0.3), bo.submit(0.1), bo.submit(0.2)
    submissions.choose_finals(ada.user, school.rounds[0], [kept])
    submissions.choose_finals(bo.user, school.rounds[0], [mine, theirs])
    for person in pair:
        writeups.save_writeup(person.user, school, f"by {person.name}", None)
    team = merge(school, ada, bo)
    arena.work()
    [entry] = ada.board()
    assert (entry["members"], entry["submission_id"], entry["submissions"]) == (["ada", "bo"], mine, 3)
    assert [ada.submission(each)["final"] for each in (kept, mine, theirs)] == [True, True, False]
    assert [writeup.text for writeup in writeups.writeups_of(team)] == ["by ada", "by bo"]


def test_teams_that_have_submitted_too_much_together_must_wait_a_day(school, pair, monkeypatch):
    for person in pair * 2:
        person.submit()
    with pytest.raises(RuleError, match="made 4 submissions"):
        merge(school, *pair)
    travel(monkeypatch, days=1)
    assert len(merge(school, *pair).members) == 2


@pytest.mark.parametrize(
    ("obstacle", "words"),
    [
        (lambda school, _: organizing.change_settings(None, school, {"team_size": 1}), "at most 1"),
        (lambda school, _: organizing.change_settings(None, school, {"merge_deadline": clock.now()}), "deadline"),
        (lambda school, _: organizing.advance(None, school.rounds[0], "closes_at"), "deadline"),
        (lambda _, team: moderation.disqualify(None, team, "Copied"), "disqualified"),
    ],
)
def test_what_stops_a_merge(school, pair, obstacle, words):
    obstacle(school, team_of(pair[0].user, school))
    for host, guest in (pair, pair[::-1]):
        with pytest.raises(RuleError, match=words):
            merge(school, host, guest)


def test_whoever_leaves_loses_the_teams_submissions_and_its_code(school, pair):
    ada, bo = pair
    code = merge(school, ada, bo).join_code
    sent = bo.submit()
    teams.leave(bo.user, school)
    assert bo.api("GET", f"/submissions/{sent}").status_code == 404
    with pytest.raises(RuleError, match="No team"):
        teams.merge(bo.user, school, code)


def test_team_names_differ_by_more_than_case(arena, school, pair):
    teams.rename(pair[0].user, school, "  Cy ")
    with pytest.raises(RuleError, match="already called"):
        teams.rename(pair[1].user, school, "CY")
    assert team_of(arena.person("cy").join().user, school).name == "cy (2)"


def test_a_closed_rounds_ranking_stands_unless_the_merge_deadline_is_set_later(arena, school, pair):
    competitions.new_round(None, school, school.rounds[0].scoring.bundle_key)
    organizing.advance(None, school.rounds[0], "reveals_at")
    with pytest.raises(RuleError, match="deadline"):
        merge(school, *pair)
    organizing.change_settings(None, school, {"merge_deadline": clock.now() + timedelta(days=1)})
    assert len(merge(school, *pair).members) == 2


def test_a_spent_invitation_still_leads_those_who_joined_to_the_competition(arena):
    school = arena.competition(is_open=False)
    invite = inviting.create_invite(None, school)
    ada = arena.person("ada").join(invite=invite.code)
    inviting.revoke_invite(None, school, invite.id)
    assert ada.get(f"/invite/{invite.code}").location == "/competitions/school"
    ada.join(invite=invite.code)
    assert arena.person("bo").get(f"/invite/{invite.code}").status_code == 404


def test_a_refused_writeup_leaves_no_file(arena, school, pair):
    moderation.disqualify(None, team_of(pair[0].user, school), "Copied")
    assert pair[0].post("/competitions/school/writeup", text="", code=(io.BytesIO(b"x"), "a.py")).status_code == 403
    assert not list(arena.settings.home.glob("files/code/*"))


def test_a_browsers_line_ends_count_as_one_character(school, pair):
    pair[0].post("/competitions/school/writeup", text="a\r\n" * (writeups.LONGEST_TEXT // 2))
    assert writeups.writeups_of(team_of(pair[0].user, school))[0].text.startswith("a\na\n")


@pytest.mark.parametrize(("ada_sends", "bo_sends", "may_merge"), [(2, 2, False), (5, 0, True), (5, 1, False)])
def test_only_extra_submissions_that_were_used_raise_the_cap_on_a_merge(school, pair, ada_sends, bo_sends, may_merge):
    ada, bo = pair
    moderation.grant_submissions(None, team_of(ada.user, school), 10)
    for person in [ada] * ada_sends + [bo] * bo_sends:
        person.submit()
    with nullcontext() if may_merge else pytest.raises(RuleError, match="could have made only 3"):
        merge(school, ada, bo)
    assert (team_of(ada.user, school) is team_of(bo.user, school)) == may_merge
