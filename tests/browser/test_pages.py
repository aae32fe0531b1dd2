"""Every page, as people with other screens, zones and needs meet it."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.bundles import answer_csv
from tests.support.server import wait_for

HOME = "/competitions/looks"
PAGES = ["", "/pages/evaluation", "/client", "/data", "/events", "/leaderboard", "/leaderboard/projector"]
PAGES += ["/submissions", "/finals", "/team", "/discussion"]
MANAGING = ["", "/rounds", "/rounds/new?task=clustering", "/rounds/scoring", "/pages", "/invitations", "/teams"]
MANAGING += ["/console", "/results", "/audit"]


@pytest.fixture(scope="module")
def host(embedded_server, toy_bundle):
    server = embedded_server
    host, rival = server.add_user("curator", "--organizer"), server.add_user("rival")
    server.add_competition(toy_bundle, "looks", "--open", "--organizer", "curator")
    server.run("admin", "announce", "looks", "Welcome", "Have **fun**.")
    for wrong, user in ((0.1, rival), (0.2, host)):
        server.api("POST", "/competitions/looks/join", user["token"])
        host["submission"] = server.submit("looks", user["token"], answer_csv(toy_bundle, wrong)).json()["id"]
    wait_for(lambda: server.api("GET", f"/submissions/{host['submission']}/report", host["token"]).json()["report"])
    return host


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
def test_no_page_has_a_serious_finding_or_is_wider_than_the_screen(visit, host, scheme, width):
    visitor = visit(color_scheme=scheme, viewport={"width": width, "height": 800})
    findings = []

    def check(*paths):
        for path in paths:
            status = visitor.page.goto(path).status
            assert status == (404 if path == "/nowhere" else 200), path
            expect(visitor.page.locator(".plot:not(.js-plotly-plot)")).to_have_count(0)
            violations = Axe().run(visitor.page).response["violations"]
            serious = [each for each in violations if each["impact"] in ("serious", "critical")]
            findings.extend((path, each["id"], each["nodes"][0]["html"]) for each in serious)
            if visitor.page.evaluate("document.documentElement.scrollWidth") > width:
                findings.append((path, "too wide"))

    check("/register", "/sign-in", "/reset", "/nowhere", f"{HOME}/join")
    visitor.sign_in(host["name"], host["password"])
    check("/", "/account", "/new", f"/submissions/{host['submission']}")
    check(*(HOME + path for path in PAGES), *(f"{HOME}/manage{path}" for path in MANAGING))
    assert findings == []


def test_a_training_event_turns_in_3d_by_keyboard(visit, host):
    visitor = visit()
    visitor.sign_in(host["name"], host["password"])
    visitor.page.goto(f"{HOME}/events")
    expect(visitor.page.locator(".js-plotly-plot")).to_be_visible()
    visitor.page.get_by_role("button", name="3D").press("Enter")
    expect(visitor.page.locator(".gl-container canvas").first).to_be_visible()


def test_times_show_in_the_readers_zone_and_survive_a_save(visit, host, embedded_server):
    # 02:30 comes twice that night in Berlin, and this is the second.
    deadline = "2097-10-27T01:30:45+00:00"
    before = embedded_server.run("admin", "schedule", "looks", "--closes", deadline).stdout
    visitor = visit(timezone_id="Europe/Berlin", locale="en-GB")
    visitor.sign_in(host["name"], host["password"])
    visitor.page.goto(f"{HOME}/manage/rounds")
    visitor.sees("27 Oct 2097, 02:30 CET")
    expect(visitor.page.get_by_label("Closes")).to_have_value("2097-10-27T02:30")
    visitor.fill({"Name": "Main round"})
    visitor.press("Save round")
    visitor.sees("The round is saved")
    assert embedded_server.run("admin", "schedule", "looks").stdout == before


def test_an_upload_shows_its_progress(visit, host, toy_bundle):
    visitor = visit()
    visitor.sign_in(host["name"], host["password"])
    visitor.page.goto(f"{HOME}/submissions")
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 15_000}
    visitor.page.context.new_cdp_session(visitor.page).send("Network.emulateNetworkConditions", slow)
    visitor.attach("File", "slow.csv", answer_csv(toy_bundle))
    visitor.page.get_by_role("button", name="Submit").click()
    expect(visitor.page.get_by_role("progressbar")).to_be_visible()
    visitor.sees("Uploading:")
    expect(visitor.page.get_by_role("row", name="slow.csv")).to_contain_text("scored")
