"""People in a real Chromium."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.services import program

PASSWORD = "correct horse"
PATIENCE_MS = 90_000


@contextmanager
def chromium():
    path = program("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic", "--enable-unsafe-swiftshader"])


class Visitor:
    """One browser profile. `faults` gathers script errors, policy violations and requests to other hosts."""

    def __init__(self, browser, url, **options):
        self.url, self.faults = url, []
        self.page = browser.new_context(base_url=url, **options).new_page()
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("console", lambda line: "Content Security" in line.text and self.faults.append(line.text))
        self.page.on("request", self._check_host)

    def _check_host(self, request):
        if not request.url.startswith((self.url, "data:", "blob:")):
            self.faults.append(request.url)

    def fill(self, values):
        for label, value in values.items():
            self.page.get_by_label(label).first.fill(str(value))

    def press(self, name, within=None):
        """Press a button, and wait for the page that follows."""
        with self.page.expect_navigation():
            (within or self.page).get_by_role("button", name=name, exact=True).first.click()

    def follow(self, *names):
        for name in names:
            with self.page.expect_navigation():
                self.page.get_by_role("link", name=name, exact=True).first.click()

    def attach(self, label, name, content):
        self.page.get_by_label(label).first.set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})

    def sees(self, text):
        expect(self.page.locator("body")).to_contain_text(text)

    def download(self, link):
        with self.page.expect_download() as download:
            self.page.get_by_role("link", name=link, exact=True).click()
        return download.value.path().read_bytes()

    def register(self, name):
        self.fill({"User name": name, "Password": PASSWORD})
        self.press("Create account")

    def sign_in(self, name, password):
        self.page.goto("/sign-in")
        self.fill({"User name": name, "Password": password})
        self.press("Sign in")

    def accept_rules(self):
        self.page.get_by_label("I have read the rules").check()
        self.press("Join")

    def submit(self, content, name="answer.csv", note=""):
        self.follow("Submissions")
        self.attach("File", name, content)
        self.fill({"Note": note})
        self.press("Submit")

    def board_teams(self):
        return self.page.locator(".board tbody th").evaluate_all("cells => cells.map(c => c.firstChild.data.trim())")
