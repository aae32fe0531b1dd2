"""The manual's pages, and their code blocks."""

import re
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = {path.stem: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


class Block(NamedTuple):
    language: str
    file_name: str | None  # from title="…": the reader saves this block
    code: str


def blocks_of(page):
    fences = (token for token in MarkdownIt().parse(PAGES[page].read_text()) if token.type == "fence")
    return [
        Block(fence.info.partition(" ")[0], next(iter(re.findall(r'title="(.+)"', fence.info)), None), fence.content)
        for fence in fences
    ]


def command_lines(block):
    return [line.strip() for line in block.code.replace("\\\n", " ").splitlines() if line.strip()]
