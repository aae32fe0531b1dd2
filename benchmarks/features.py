"""Time every feature through Python, the command line and HTTP, on a small input and on ten times the demo's.

Prints Markdown tables. Each figure is one run; `simulate` needs Geant4, and the neural baselines need torch.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import psutil
import requests

from benchmarks.timing import CALOARENA, time_call, time_process
from tests.support.server import Server, wait_for

# Test events, and the quick baseline that writes the submission.
TASKS = {
    "clustering": ({"small": 20, "large": 2000}, "kmeans-slopes"),
    "energy": ({"small": 1000, "large": 40_000}, "sum"),
    "continuation": ({"small": 8, "large": 800}, "spatial-distance"),
}
SHOWERS = {"small": 10, "large": 200}
PAGES = ["", "/data", "/events", "/leaderboard", "/submissions", "/finals", "/team", "/discussion"]
PAGES += [f"/manage/{name}" for name in ("rounds", "teams", "console", "results", "audit")]
STEPS = [sys.executable, "-m", "benchmarks.feature_steps"]
PARTS = ("local", "baselines", "server", "simulate")


def row(*cells):
    print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def heading(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def in_python(*step):
    small = Path.cwd().with_name(Path.cwd().name.replace("large", "small"))
    return float(time_process([*STEPS, "timed", small, *step], repeats=1).output)


def command(*arguments):
    run = time_process([*CALOARENA, *map(str, arguments)], repeats=1)
    return run.seconds, run.peak_gb


def test_file():
    return str(next(Path("bundle/public").glob("test.*")))


def each_input(root, tasks):
    for task in tasks:
        for size, events in TASKS[task][0].items():
            with chdir(root / f"{task}-{size}"):
                yield task, size, events


def make_inputs(root, task):
    for size, events in TASKS[task][0].items():
        (folder := root / f"{task}-{size}").mkdir()
        for step in (
            [*STEPS, "write_input", task, str(2 * events)],
            [*CALOARENA, "prepare", task, "labelled", "--test-fraction", "0.5", "--out", "bundle"],
        ):
            subprocess.run(step, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        with chdir(folder):
            command("baseline", "predict", TASKS[task][1], test_file(), "--out", "answer.csv")
            if task == "continuation":
                subprocess.run([*STEPS, "write_embeddings"], check=True)


def local(root, tasks):
    heading("feature", "test events", "reading the input, s", "Python, s", "command, s", "peak GB")
    for task, _, events in each_input(root, tasks):
        labelled, answer = in_python("read", "labelled"), in_python("read", "answer.csv")
        prepare = command("prepare", task, "labelled", "--test-fraction", 0.5, "--out", "copy")
        row(f"prepare {task}", events, labelled, in_python("prepare", task), *prepare)
        for name in ("score", "report"):
            row(f"{name} {task}", events, answer, in_python(name), *command(name, "answer.csv", "--solution", "bundle"))
        if task == "continuation":
            embeddings = command("score", "embeddings.parquet", "--solution", "bundle")
            floor, call = in_python("read", "embeddings.parquet"), in_python("score", "embeddings.parquet")
            row("score embeddings", events, floor, call, *embeddings)
            probed = min(events, 560)  # ten times the study's
            probe = command("probe", "labelled", "--max-events", probed)
            row("probe", probed, labelled, in_python("probe", str(probed)), *probe)
        shutil.rmtree("copy")


def baselines(root, tasks):
    heading("baseline", "small: Python, s", "small: command, s", "large: command, s", "large: peak GB")
    entries = json.loads(time_process([*CALOARENA, "baseline", "list", "--json"], repeats=1).output)
    for task in tasks:
        small, large = (in_python("read", test_file()) for _ in each_input(root, [task]))
        row(f"*{task}: reading the test file*", small, "", large, "")
        for entry in (entry for entry in entries if entry["task"] == task and entry["available"]):
            cells = []
            for _, size, _ in each_input(root, [task]):
                run = command("baseline", "predict", entry["name"], test_file(), "--out", "predicted.parquet")
                cells += [in_python("predict", entry["name"], test_file()), run[0]] if size == "small" else run
            row(entry["name"], *cells)


def simulate(root, _tasks):
    heading("feature", "showers", "Python, s", "command, s", "peak GB of one process")
    for size, showers in SHOWERS.items():
        (folder := root / f"simulate-{size}").mkdir()
        with chdir(folder):
            Path("showers").write_text(str(showers))
            run = command("simulate", "forward", "--showers", showers, "--seed", 1, "--out", "forward.parquet")
            row("simulate forward", showers, in_python("simulate"), *run)


class Remote:
    """The features of one competition on a running server."""

    def __init__(self, server, user, browser):
        self.server, self.token, self.browser, self.slug = server, user["token"], browser, Path.cwd().name
        self.home = f"{server.url}/competitions/{self.slug}"
        server.run("admin", "add-competition", "bundle", "--slug", self.slug, "--organizer", user["name"])
        server.run("join", self.slug, token=self.token)

    def settle(self):
        """Wait for the reports, which share the cores."""
        metrics = f"{self.server.url}/competitions/{self.slug}/manage/console"
        wait_for(lambda: "Nothing is waiting" in self.browser.get(metrics).text, 900)

    def curl(self, path, *options):
        address = f"{self.server.url}/api/v1/competitions/{self.slug}{path}"
        return time_process(["curl", "-sf", "-H", f"Authorization: Bearer {self.token}", *options, address], repeats=1)

    def measure(self, label):
        upload = self.curl("/submissions", "-F", "file=@answer.csv")
        scoring = time_call(lambda: self.server.outcome(json.loads(upload.output)["id"], self.token), repeats=1)
        self.settle()
        rescore = time_call(self.rescore, repeats=1)
        self.settle()
        python = in_python("submit")
        self.settle()
        stored, parsed = in_python("copy", "answer.csv"), in_python("read", "answer.csv")
        row(f"upload {label}", stored, upload.seconds, "", "")
        row("… and then until it is scored", parsed, scoring, "", "")
        by_command = command("submit", self.slug, "answer.csv", "--wait")[0]
        row("… both, with the check", stored + parsed, "", python, by_command)
        self.settle()
        files = list(Path("bundle/public").iterdir())
        fetch = sum(self.curl(f"/files/{file.name}", "-o", "fetched.bin").seconds for file in files)
        by_command = command("download", self.slug, "--out", "files")[0]
        row("… download all files", in_python("copy", *files), fetch, in_python("download"), by_command)
        row("… rescore one submission", parsed, "", "", rescore)
        export = time_call(lambda: self.browser.get(f"{self.home}/manage/results/results.zip").raise_for_status())
        by_command = command("admin", "export", self.slug, "results.zip", "--out", "r.zip")[0]
        row("… export results.zip", "", export, "", by_command)

    def rescore(self):
        self.server.run("admin", "rescore", self.slug)
        board = f"/competitions/{self.slug}/leaderboard"
        wait_for(lambda: self.server.api("GET", board, self.token).json()["scoring_version"] == 2, 900)

    def page_times(self):
        newest = self.server.api("GET", f"/competitions/{self.slug}/submissions", self.token).json()["submissions"][0]
        urls = {path or "overview": self.home + path for path in PAGES}
        urls |= {"a report": f"{self.server.url}/submissions/{newest['id']}", "front page": self.server.url}
        return {
            name: time_call(lambda url=url: self.browser.get(url).raise_for_status(), repeats=5)
            for name, url in urls.items()
        }


def signed_in(server, user):
    browser = requests.Session()
    page = browser.get(f"{server.url}/sign-in").text
    csrf = page.partition('name="csrf_token" value="')[2].partition('"')[0]
    browser.post(f"{server.url}/sign-in", {"csrf_token": csrf, "name": user["name"], "password": user["password"]})
    return browser


def peak_gb(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 / 1e9


def server(root, tasks):
    heading("feature", "floor, s", "HTTP, s", "Python, s", "command, s")
    pages = {}
    with Server(root / "home", web_processes=2, worker_processes=3) as running:
        user = running.add_user("timer", "--organizer")
        os.environ.update(CALOARENA_HOME=str(running.home), CALOARENA_URL=running.url, CALOARENA_TOKEN=user["token"])
        os.environ["XDG_CACHE_HOME"] = str(root / "cache")
        time.sleep(10)  # the workers load their libraries
        for task, size, events in each_input(root, tasks):
            remote = Remote(running, user, signed_in(running, user))
            remote.measure(f"{task}, {events} events, {Path('answer.csv').stat().st_size / 1e6:.1f} MB")
            pages.setdefault(size, []).append(remote.page_times())
        processes = psutil.Process(running.process.pid).children(recursive=True)
        web = max(peak_gb(each) for each in processes if "web" in each.cmdline())
        worker = max(peak_gb(each) for each in processes if "web" not in each.cmdline())
    heading("page, slowest of the tasks", *(f"{size}, ms" for size in pages))
    for name in pages["small"][0]:
        row(name, *(f"{max(each[name] for each in times) * 1000:.0f}" for times in pages.values()))
    print(f"\nPeak memory of one process: {web:.2f} GB for the web, {worker:.2f} GB for the worker.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    options = parser.parse_args()
    os.environ |= {"PYTHONPATH": str(Path.cwd()), "TQDM_DISABLE": "1"}
    with tempfile.TemporaryDirectory() as folder:
        for task in options.tasks if set(options.parts) != {"simulate"} else ():
            make_inputs(Path(folder), task)
        for part in options.parts:
            globals()[part](Path(folder), options.tasks)


if __name__ == "__main__":
    main()
