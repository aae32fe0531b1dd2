"""Pages in the states that a competition passes through, the empty ones too."""

import json
import re
from datetime import timedelta

from caloarena.app import clock
from caloarena.app.database import db
from caloarena.app.rules import competitions, console, organizing, submissions
from caloarena.app.storage import storage
from tests.support.bundles import answer_csv

HOME = "/competitions/school"


def crawl(person, start):
    """Follow every link within the competition. None may lead to an error."""
    seen, waiting = set(), {start}
    while waiting:
        seen.add(path := waiting.pop())
        reply = person.get(path)
        assert reply.status_code < 400, (person.name, path)
        if reply.mimetype == "text/html":
            links = re.findall(rf'href="((?:{HOME}|/submissions)[^"#]*)', reply.text)
            # Sorting and paging through events would only repeat a page.
            waiting |= {link.replace("&amp;", "&") for link in links if not re.search("sort=|index=|zip", link)} - seen
    return seen


def test_no_link_is_broken_without_a_round_in_a_draft_in_a_preview_or_with_two_rounds(arena):
    host, data = arena.person("host", organizer=True), arena.competition("data").rounds[0].scoring.bundle_key
    school = competitions.new_competition(host.user, "school", "School")
    school.is_open = True
    db.session.commit()
    ada, visitor = arena.person("ada").join(), arena.person()

    def look_around():
        for person in (visitor, ada, host):
            assert f"{HOME}/leaderboard" in crawl(person, HOME)

    look_around()
    competitions.new_round(None, school, data), competitions.new_round(None, school, data)
    db.session.commit()
    host.post(f"{HOME}/manage/preview")
    look_around()
    host.post(f"{HOME}/manage/preview")
    organizing.advance(None, school.rounds[0], "opens_at")
    ada.submit(), ada.upload(b"broken")
    organizing.advance(None, school.rounds[0], "reveals_at")
    arena.work()
    look_around()


def test_whoever_joins_early_is_told_to_wait_and_not_to_join(arena):
    arena.competition(draft=True)
    page = arena.person("ada").join().get(f"{HOME}/submissions").text
    assert ("not opened yet" in page, "Join this" in page) == (True, False)


def test_the_opening_time_stands_on_every_page_until_then(arena):
    opening = clock.now() + timedelta(days=1)
    arena.competition(draft=True).rounds[0].opens_at = opening
    db.session.commit()
    ada = arena.person("ada").join()
    for path in ("/", f"{HOME}/data"):
        assert f'Opens <time datetime="{clock.iso(opening)}"' in ada.get(path).text


def test_the_starter_notebook_is_set_to_its_competition(arena):
    arena.competition()
    assert f"{HOME}/starter.ipynb" in arena.person().get(f"{HOME}/client").text
    cells = json.loads(arena.person().get(f"{HOME}/starter.ipynb").text)["cells"]
    assert 'SLUG = "school"' in "".join(line for cell in cells for line in cell["source"])


def test_a_team_sees_that_it_is_only_tied_with_a_benchmark(arena):
    round_ = arena.competition().rounds[0]
    (path := storage().incoming / "reference.csv").write_bytes(answer_csv(arena.bundle))
    submissions.submit_benchmark(round_, "reference", submissions.Upload(path, path.name))
    ada, badge = arena.person("ada").join(), ">tied with leader<"
    arena.work()
    assert badge not in ada.get(f"{HOME}/leaderboard").text
    ada.submit()
    arena.work()
    assert ada.get(f"{HOME}/leaderboard").text.count(badge) == 1


def test_the_upload_form_comes_back_by_itself_when_a_failed_file_frees_the_last_submission(arena, noon):
    arena.competition(daily_limit=1)
    ada = arena.person("ada").join()
    ada.upload(b"broken")
    assert re.search(r'id="upload"[^>]* data-live', ada.get(f"{HOME}/submissions").text)
    arena.work()
    assert re.search(r'id="upload" class="[^"]*">', ada.get(f"{HOME}/submissions").text)  # typing is never swapped out


def test_a_report_is_promised_only_while_a_worker_has_it_to_do(arena):
    school, ada = arena.competition(), arena.person("ada").join()
    page = f"/submissions/{ada.submit()}"
    arena.work(1)
    assert "not ready yet" in ada.get(page).text
    console.cancel(None, school, console.overview(school).unfinished[0].id)
    assert not re.search("not ready yet|data-live", ada.get(page).text)


def test_an_old_submissions_page_leads_back_to_its_own_round(arena):
    school, ada = arena.competition(), arena.person("ada").join()
    sent = ada.submit()
    organizing.advance(None, competitions.new_round(None, school, school.rounds[0].scoring.bundle_key), "opens_at")
    assert f'href="{HOME}/leaderboard?round=1"' in ada.get(f"/submissions/{sent}").text
