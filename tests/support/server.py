"""The real thing: `caloarena serve` with its worker, as processes on loopback."""

import json
import os
import re
import subprocess
import sys
import time

import requests

CALOARENA = [sys.executable, "-m", "caloarena.cli"]


def wait_for(condition, seconds=120):
    """Return the condition's first true value. The limit is generous, since a first start compiles."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def environment(home, **settings):
    """Return this process's environment with these `CALOARENA_*` settings and no others."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("CALOARENA_")}
    return inherited | {f"CALOARENA_{name.upper()}": str(value) for name, value in (settings | {"home": home}).items()}


class Server:
    """A context manager. `command` is "serve" or "demo", with any options; keywords are settings."""

    def __init__(self, home, *command, **settings):
        self.home, self.command = home, command or ("serve",)
        self.environment = environment(home, **{"web_processes": 1, "worker_processes": 2} | settings)
        self.log = home.with_suffix(".log")
        self.port = 0

    def start(self):
        self.log.touch()
        seen = self.log.stat().st_size
        with self.log.open("a") as log:
            command = [*CALOARENA, *self.command, "--port", str(self.port)]
            self.process = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)

        def announced():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"running at (\S+).*Ctrl-C", self.log.read_bytes()[seen:].decode(), re.DOTALL)

        self.url = wait_for(announced)[1]
        self.port = int(self.url.rpartition(":")[2])
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    __enter__ = start

    def __exit__(self, *_):
        self.stop()

    def run(self, *arguments, token=None, check=True):
        """Run a `caloarena` command against this server."""
        variables = self.environment | {"CALOARENA_URL": self.url} | ({"CALOARENA_TOKEN": token} if token else {})
        done = subprocess.run([*CALOARENA, *map(str, arguments)], env=variables, capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stderr
        return done

    def add_user(self, name, *options):
        """Return the account's name, password and token."""
        return json.loads(self.run("admin", "add-user", name, "--json", *options).stdout)

    def add_competition(self, bundle, slug, *options):
        self.run("admin", "add-competition", bundle.root, "--slug", slug, *options)

    def api(self, method, path, token=None, **options):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return requests.request(method, f"{self.url}/api/v1{path}", headers=headers, timeout=120, **options)

    def submit(self, slug, token, content):
        return self.api("POST", f"/competitions/{slug}/submissions", token, files={"file": ("answer.csv", content)})

    def outcome(self, submission_id, token):
        """Wait until a submission is scored or has failed, and return it."""

        def ended():
            submission = self.api("GET", f"/submissions/{submission_id}", token).json()
            return submission if submission["status"] in ("scored", "failed") else None

        return wait_for(ended)
