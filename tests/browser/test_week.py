"""A school's week, in small, through nothing but a browser."""

import csv
import io
import zipfile

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from caloarena.scorer.scoring import score
from tests.support.bundles import labelled_hits

HOME = "/competitions/week"
NAMES = [f"student{number}" for number in range(8)]


def labels(test, edges):
    """Cut the detector into strips along x. The true particles lie between -150, -50 and 50."""
    return test.select("uniqueID", clusterID=np.digitize(test["posx"], edges))


def as_csv(table):
    return table.write_csv().encode()


def set_up(organizer):
    organizer.follow("New competition")
    organizer.fill({"Title": "Power Week", "Slug": "week"})
    organizer.press("Create")
    organizer.follow("Clustering")
    organizer.attach("Labelled files", "hits.csv", as_csv(labelled_hits()))
    organizer.fill({"Test fraction": 0.5})
    organizer.press("Upload and prepare")
    organizer.press("Open now")  # the button appears once the worker has prepared the round
    organizer.follow("Settings")
    organizer.fill({"Submissions per team and day": 2})
    organizer.press("Save settings")
    organizer.follow("Invitations")
    organizer.press("Make a link")
    return organizer.page.get_by_label("Invitation link").input_value()


@pytest.mark.timeout(600)
def test_the_week(embedded_server, visit):
    organizer = visit(timezone_id="Europe/Berlin")
    organizer.sign_in("host", embedded_server.add_user("host", "--organizer")["password"])
    invitation = set_up(organizer)

    students = [visit() for _ in NAMES]
    assert students[0].page.goto(HOME).status == 404
    for name, student in zip(NAMES, students, strict=True):
        student.page.goto(invitation)
        student.follow("Register to join")
        student.register(name)
        student.accept_rules()
    organizer.press("Revoke")
    assert visit().page.goto(invitation).status == 404

    # Eight students make seven teams.
    leader, runner_up, *others, partner = students
    leader.follow("Team")
    leader.fill({"Team name": "=Cluster & Duck"})
    leader.press("Rename")
    partner.follow("Team")
    partner.fill({"Another team's join code": leader.page.get_by_label("Your join code").input_value()})
    partner.press("Join that team")
    partner.sees("student0, student7")

    leader.follow("Data")
    test = pl.read_parquet(leader.download("Download test.parquet"))
    perfect, halves = labels(test, [-150, -50, 50]), labels(test, [-50])
    organizer.follow("Leaderboard")

    # A broken file is explained and free; the limit is the team's.
    leader.submit(as_csv(perfect.head(5)), "broken.csv")
    expect(leader.page.locator("#history")).to_contain_text("failed")
    leader.submit(as_csv(perfect), "perfect.csv", "strips")
    expect(leader.page.locator("#history")).to_contain_text("1.00000")
    partner.submit(as_csv(labels(test, [-50, 50])), "thirds.csv")
    partner.sees("no submissions left today")
    runner_up.submit(as_csv(halves), "halves.csv")
    for number, student in enumerate(others):
        student.submit(as_csv(labels(test, [-200 + 5 * number])))

    expect(organizer.page.locator(".board tbody tr")).to_have_count(7)  # without a reload
    assert organizer.board_teams()[:2] == ["=Cluster & Duck", "student1"]

    organizer.follow("Manage", "Teams", "=Cluster & Duck")
    organizer.press("Grant")
    partner.page.reload()
    expect(partner.page.locator("#quota")).to_contain_text("1 of 3")

    # The truth turns out to have two particles to an event, which is what the runner-up predicted.
    organizer.follow("Rescore")
    organizer.attach("A solution table", "fixed.csv", as_csv(halves.with_columns(E=test["E"])))
    organizer.fill({"Reason": "Neighbours were one particle."})
    organizer.press("Replace and rescore")
    leader.follow("Leaderboard")
    leader.sees("Neighbours were one particle.")
    assert leader.board_teams()[:2] == ["student1", "=Cluster & Duck"]

    leader.follow("Finals")
    leader.page.get_by_label("perfect.csv").check()
    leader.press("Save finals")
    leader.fill({"Write-up": "We cut **strips**."})
    leader.attach("Code", "strips.py", b"print('strips')\n")
    leader.press("Save write-up")
    leader.follow("Leaderboard")

    organizer.follow("Rounds")
    organizer.press("Reveal now")
    leader.sees("The final ranking")
    assert leader.board_teams()[:2] == ["student1", "=Cluster & Duck"]

    organizer.follow("Teams")
    assert organizer.download("strips.py") == b"print('strips')\n"
    organizer.follow("Results")
    organizer.press("Compare now")
    organizer.sees("mutual information")
    with zipfile.ZipFile(io.BytesIO(organizer.download("results.zip"))) as export:
        final = list(csv.DictReader(io.StringIO(export.read("private.csv").decode())))
        assert r"=Cluster \& Duck" in export.read("results.tex").decode()
        assert "Public against private rank" in export.read("figures.html").decode()
    assert [row["rank"] for row in final] == list("1234567")
    assert (final[0]["team"], float(final[0]["score"])) == ("student1", pytest.approx(1))
    assert final[1]["team"] == "'=Cluster & Duck"
    everywhere = score(labels(test, [-50, 50]), halves.with_columns(test["E"], test["event"]), task="clustering")
    assert float(final[1]["score"]) == pytest.approx(everywhere["all"]["score"], abs=0.03)

    organizer.follow("Audit log")
    for action in ("Revoked invitation", "1 extra submissions", "a new truth", "reveals_at", "Exported results.zip"):
        organizer.sees(action)
