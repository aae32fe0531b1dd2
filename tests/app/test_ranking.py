import random
import time
from datetime import timedelta
from types import SimpleNamespace

import pytest
from sqlalchemy import delete, select

from caloarena.app import clock
from caloarena.app.api import leaderboard
from caloarena.app.database import db
from caloarena.app.models import Board
from caloarena.app.rules import benchmarks, moderation, organizing, ranking, rescoring
from caloarena.app.rules.errors import RuleError
from caloarena.app.rules.viewers import team_of
from caloarena.scorer.scoring import score
from tests.support.bundles import answer
from tests.support.time_travel import travel


@pytest.fixture
def school(arena):
    return arena.competition()


def reveal(arena, school):
    organizing.advance(None, school.rounds[0], "reveals_at")
    arena.work()


def pick(person, *ids):
    return person.api("PUT", "/competitions/school/finals", json={"ids": ids})


def test_near_scores_are_tied_far_ones_are_not_and_the_earlier_of_equals_leads(arena, school):
    people = [arena.person(name).join() for name in ("late", "early", "near", "far")]
    late, early, near, far = people
    early.submit(0.2), late.submit(0.2), far.submit(0.6)
    changed = answer(arena.bundle, 0.2)
    changed[list(range(5, len(changed), 1500)), "clusterID"] = 0
    near.upload(changed.write_csv().encode())
    reveal(arena, school)
    for split in ("public", "private"):
        entries = {entry["team"]: entry for entry in far.board(split)}
        assert entries["early"]["rank"] + 1 == entries["late"]["rank"]
        assert [entries[person.name]["tied_with_leader"] for person in people] == [True, True, True, False]
    assert entries["far"]["rank_range"] == [4, 4]
    assert entries["late"]["rank_range"] == entries["early"]["rank_range"] == [1, 3]


def test_a_small_steady_gain_is_no_tie_although_the_intervals_overlap(arena, school):
    ada, bo = arena.person("ada").join(), arena.person("bo").join()
    ada.submit(0.20), bo.submit(0.215)  # the same seed, so bo makes ada's mistakes and a few more
    arena.work()
    first, second = ada.board()
    assert second["interval"][1] > first["interval"][0]
    assert second["tied_with_leader"] is False


def test_the_private_board_takes_the_best_of_picks_and_fills_slots_with_public_scores(arena, school):
    ada, bo = arena.person("ada").join(), arena.person("bo").join()
    _, middling, poor = ada.submit(0.0), ada.submit(0.5), ada.submit(0.7)
    bo_best, _, bo_poor = bo.submit(0.2), bo.submit(0.3), bo.submit(0.9)
    assert pick(ada, middling, poor).status_code == pick(bo, bo_poor).status_code == 200
    reveal(arena, school)
    assert [entry["team"] for entry in ada.board()] == ["ada", "bo"]
    final = [(entry["team"], entry["submission_id"], entry["rank_change"]) for entry in ada.board("private")]
    assert final == [("bo", bo_best, 1), ("ada", middling, -1)]
    assert (
        ada.submission(middling)["private_score"] == score(answer(arena.bundle, 0.5), arena.bundle)["private"]["score"]
    )
    assert pick(ada).status_code == 403


def test_finals_are_few_and_ones_own(arena, school):
    ada, bo = arena.person("ada").join(), arena.person("bo").join()
    own = [ada.submit() for _ in range(3)]
    pick(ada, own[0])
    assert pick(ada, *own).status_code == pick(ada, own[1], bo.submit()).status_code == 400
    assert [ada.submission(each)["final"] for each in own] == [True, False, False]


def test_an_upload_before_the_deadline_counts_however_late_it_is_scored(arena, school, monkeypatch):
    ada, deadline = arena.person("ada").join(), clock.now() + timedelta(hours=1)
    organizing.schedule(None, school.rounds[0], {"closes_at": deadline, "reveals_at": deadline})
    timely = ada.submit(0.5)
    travel(monkeypatch, days=3)
    late = ada.submit(0.0)
    arena.work()
    assert (ada.submission(late)["late"], ada.submission(late)["public_score"]) == (True, pytest.approx(1))
    assert [ada.board(split)[0]["submission_id"] for split in ("public", "private")] == [timely, timely]
    organizing.change_settings(None, school, {"accepts_late": False})
    assert ada.upload(b"x").status_code == 403


def test_the_private_board_is_there_at_the_reveal_without_a_worker_and_then_keeps_up(arena, school, monkeypatch):
    ada, bob, deadline = arena.person("ada").join(), arena.person("bob").join(), clock.now() + timedelta(hours=1)
    organizing.schedule(None, school.rounds[0], {"closes_at": deadline, "reveals_at": deadline})
    first = ada.submit(0.5)
    arena.work()
    assert ada.api("GET", "/competitions/school/leaderboard?split=private").status_code == 403
    assert db.session.scalars(select(Board.split)).all() == ["public"]
    last_minute = bob.submit(0.1)
    travel(monkeypatch, to=deadline)
    assert [entry["submission_id"] for entry in ada.board("private")] == [first]
    arena.work()
    assert [entry["submission_id"] for entry in ada.board("private")] == [last_minute, first]


def test_a_board_that_grew_score_by_score_equals_one_built_afresh(arena, school):
    people, rng = [arena.person(f"team{index}").join() for index in range(4)], random.Random(0)
    for turn in range(10):
        rng.choice(people).submit(rng.choice((0.6, 0.3 - turn / 200)), seed=rng.randrange(3))
        if turn == 6:
            benchmarks.mark_benchmark(
                None, moderation.get_team(school, people[0].board()[0]["team"]), is_benchmark=True
            )
        arena.work()
        grown = people[0].board()
        db.session.execute(delete(Board))
        ranking.rebuild_boards(school.rounds[0])
        db.session.commit()
        assert people[0].board() == grown
    assert {entry["tied_with_leader"] for entry in grown} == {True, False}


def test_nobody_reveals_in_the_middle_of_a_rescore(arena, school):
    arena.person("ada").join().submit()
    arena.work()
    rescoring.start_rescore(None, school.rounds[0], metric="homogeneity")
    with pytest.raises(RuleError, match="rescore is running"):
        organizing.advance(None, school.rounds[0], "reveals_at")


def test_dates_keep_their_order_and_stand_after_the_reveal(arena, school):
    round_ = school.rounds[0]
    with pytest.raises(RuleError, match="close before"):
        organizing.schedule(None, round_, {"reveals_at": clock.now()})
    reveal(arena, school)
    with pytest.raises(RuleError, match="no longer change"):
        organizing.schedule(None, round_, {"closes_at": None, "reveals_at": None})


def test_benchmarks_and_organizers_take_no_rank_and_disqualified_teams_no_row(arena):
    host = arena.person("host", organizer=True)
    school = arena.competition(owner=host)
    ada, bo = arena.person("ada").join(), arena.person("bo").join()
    host.join().submit(0.0), ada.submit(0.3), bo.submit(0.6)

    def standing():
        arena.work()
        return [(entry["rank"], entry["team"], entry["tied_with_leader"]) for entry in bo.board()]

    before = standing()
    assert before == [(None, "host", False), (1, "ada", True), (2, "bo", False)]
    moderation.disqualify(host.user, team_of(ada.user, school), "Copied")
    assert standing() == [(None, "host", False), (1, "bo", True)]
    assert "Copied" in ada.upload(b"x").json["message"]
    moderation.reinstate(host.user, team_of(ada.user, school))
    assert standing() == before
    benchmarks.mark_benchmark(host.user, team_of(ada.user, school), is_benchmark=True)
    assert [rank for rank, *_ in standing()] == [None, None, 1]


def test_identical_solutions_are_flagged_across_teams_however_they_are_written(arena, school):
    ada, bo, cy = (arena.person(name).join() for name in ("ada", "bo", "cy"))
    original = ada.submit(0.3)
    copy = bo.upload(answer(arena.bundle, 0.3).reverse().write_csv(separator=";").encode()).json["id"]
    cy.submit(0.4), cy.submit(0.4)
    arena.work()
    groups = moderation.identical_submissions(school.rounds[0])
    assert [[submission.id for submission in group] for group in groups] == [[original, copy]]


def test_the_board_answers_304_until_it_changes(arena, school):
    ada, path = arena.person("ada").join(), "/competitions/school/leaderboard"
    known = {"If-None-Match": ada.api("GET", path).headers["ETag"]}
    assert ada.api("GET", path, headers=known).status_code == 304
    ada.submit()
    arena.work()
    assert ada.api("GET", path, headers=known).status_code == 200


def test_in_a_rush_the_board_is_reused_briefly_and_only_for_those_who_may_see_it(arena, school, monkeypatch):
    monkeypatch.setattr(leaderboard, "RUSH_SECONDS", 600)
    monkeypatch.setattr(leaderboard, "REUSE_SECONDS", 600)
    ada, stranger, path = arena.person("ada").join(), arena.person("stranger"), "/competitions/school/leaderboard"
    arena.competition("other"), stranger.join("other")
    organizing.change_settings(None, school, {"is_open": False})
    for _ in range(leaderboard.RUSH_REQUESTS):
        ada.board()
    with arena.counting_queries() as statements:
        assert ada.board() == []
    assert statements == []
    assert stranger.api("GET", path).status_code == arena.person().api("GET", path).status_code == 404
    assert ada.api("GET", f"{path}?split=private").status_code == 403

    ada.submit()
    arena.work()
    monkeypatch.setattr(leaderboard, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 601))
    assert len(ada.board()) == 1
