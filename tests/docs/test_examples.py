"""Run each page's `sh` and `python` blocks from top to bottom, as its reader would. `console` blocks are not run."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from caloarena.scorer.bundle import Bundle
from tests.docs import desks
from tests.support.bundles import answer
from tests.support.manual import PAGES, blocks_of, command_lines
from tests.support.server import Server, environment

DESKS = {
    "baselines-continuation": desks.continuation,
    "baselines-energy": desks.energy,
    "continuation": desks.continuation,
    "data-sources": desks.root_files,
    "energy": desks.energy,
    "new-task": desks.species,
}
NEED_A_SERVER = {"README", "api", "kaggle", "new-task", "participating"}
NEEDS = {"kaggle": "kaggle", "data-sources": "uproot"} | {
    page: "torch" for page in PAGES if page.startswith("baselines-")
}
# Other tests cover installing and serving, and benchmarks take too long.
NOT_RUN = re.compile(r"make |docker |micromamba |pip install (?!\./)|python -m benchmarks|git |cd |source ")
SHORTER = {r"minutes=[\d.]+": "minutes=0.02"}


def runnable(page):
    return [block for block in blocks_of(page) if block.language in ("sh", "python") or block.file_name]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A server with the competition `clustering`, and a folder for `pip install` that its processes can see."""
    folder = tmp_path_factory.mktemp("site")
    (packages := folder / "packages").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        desks.clustering()
        patch.setenv("PYTHONPATH", str(packages))
        server = Server(folder / "home")
    with server:
        server.bundle = Bundle.open(folder / "bundle")
        server.add_competition(server.bundle, "clustering", "--open")
        offline = {"PIP_TARGET": str(packages), "PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}
        server.client = offline | {"CALOARENA_URL": server.url, "CALOARENA_TOKEN": server.add_user("reader")["token"]}
        yield server


def run_line(line):
    for pattern, shorter in SHORTER.items():
        line = re.sub(pattern, shorter, line)
    if line.startswith("caloarena prepare"):  # a page may show several ways to the same bundle
        shutil.rmtree(re.search(r"--out (\S+)", line)[1], ignore_errors=True)
    done = subprocess.run(["bash", "-c", line], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, f"{line}\n{done.stderr}"
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)])
def test_the_page_runs(page, tmp_path, monkeypatch, request):
    if page in NEEDS and not find_spec(NEEDS[page]):
        pytest.skip(f"{NEEDS[page]} is not installed")
    monkeypatch.chdir(tmp_path)
    variables = environment(tmp_path / "home")
    if page in NEED_A_SERVER:
        server = request.getfixturevalue("site")
        variables = server.environment | server.client
        answer(server.bundle).write_csv("answer.csv")
    variables |= {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }
    for name, value in (variables | {"XDG_CONFIG_HOME": str(tmp_path / "config")}).items():
        monkeypatch.setenv(name, value)
    DESKS.get(page, desks.clustering)()

    namespace, output = {"__name__": __name__}, ""
    for block in runnable(page):
        if block.file_name:
            Path(block.file_name).parent.mkdir(exist_ok=True)
            Path(block.file_name).write_text(block.code)
        elif block.language == "python" and page == "kaggle":  # the official client must stay out of this process
            subprocess.run([sys.executable, "-c", block.code], check=True)
        elif block.language == "python":
            exec(compile(block.code, page, "exec"), namespace)
        else:
            output += "".join(run_line(line) for line in command_lines(block) if not NOT_RUN.match(line))
    if page == "new-task":
        assert re.search(r"^1 +reader +0\.\d+", output, re.MULTILINE), output
