"""The manual names everything that exists, and nothing that does not."""

import re
import shlex

import click
import pytest

from caloarena.baselines.registry import entries
from caloarena.cli.main import main
from tests.support.manual import PAGES, blocks_of, command_lines

MANUAL = "\n".join(path.read_text() for path in PAGES.values())


def commands(group=main, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        yield (*path, name), (command := group.get_command(context, name))
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))


def test_every_command_and_baseline_is_documented():
    names = {" ".join(path): path[-1] for path, _ in commands()} | {entry.name: entry.name for entry in entries()}
    missing = [whole for whole, last in names.items() if not re.search(rf"caloarena {whole}\b|`{last}[` ]", MANUAL)]
    assert missing == []


@pytest.mark.parametrize("page", PAGES)
def test_every_command_line_names_a_command_and_its_options(page):
    known = dict(commands())
    for line in (line for block in blocks_of(page) for line in command_lines(block)):
        if line.startswith("caloarena ") and not line.startswith("caloarena kaggle"):
            words = shlex.split(line, comments=True)[1:]
            words = ["clustering" if word == "species" else word for word in words]  # the task that a page adds
            path = tuple(words[:2]) if isinstance(known[(words[0],)], click.Group) else (words[0],)
            options = {flag for option in known[path].params for flag in (*option.opts, *option.secondary_opts)}
            assert {word for word in words if re.match("--?[a-z]", word)} <= options, line


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if page != "README" and f"docs/{page}.md" not in PAGES["README"].read_text()] == []
