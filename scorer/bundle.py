"""A competition's data as a folder: `competition.toml`, `public/` and `private/`."""

import tomllib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import tomli_w

from caloarena.scorer.errors import BundleError
from caloarena.scorer.task import Task, Truth, get_task

FORMAT_VERSION = 1
MANIFEST_NAME = "competition.toml"


@dataclass(frozen=True)
class Column:
    name: str
    description: str
    unit: str = ""


@dataclass(frozen=True)
class PublicFile:
    """A file directly inside `public/`, as the data page describes it."""

    name: str
    description: str
    rows: int = 0
    columns: tuple[Column, ...] = ()


@dataclass(frozen=True)
class Manifest:
    """What `competition.toml` holds. Participants may see all of it.

    `description` (the problem) and `evaluation` (the metric and the submission format) are Markdown.
    `test_file` is the public file that a baseline predicts on.
    """

    task: str
    title: str
    description: str
    evaluation: str
    test_file: str
    files: tuple[PublicFile, ...]
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        for key in ("task", "title", "description", "evaluation", "test_file"):
            if not isinstance(fields[key], str) or not fields[key].strip():
                raise TypeError(f"its {key} must be some text, in quotes.")
        files = tuple(
            PublicFile(**file | {"columns": tuple(Column(**column) for column in file.get("columns", ()))})
            for file in fields["files"]
        )
        return replace(cls(**fields), files=files)

    def write(self, root: Path) -> None:
        text = tomli_w.dumps({"format_version": FORMAT_VERSION} | asdict(self), multiline_strings=True)
        (root / MANIFEST_NAME).write_text(text, encoding="utf-8")


@dataclass(frozen=True)
class Bundle:
    root: Path
    manifest: Manifest

    @classmethod
    def open(cls, root: str | Path) -> Self:
        root = Path(root)
        path = root / MANIFEST_NAME
        if not path.is_file():
            raise BundleError(f"{root} is not a bundle: it has no {MANIFEST_NAME}. Make one with `caloarena prepare`.")
        try:
            fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            version = fields.pop("format_version")
            if not isinstance(version, int):
                raise TypeError("its format_version must be a whole number, without quotes.")
            if version > FORMAT_VERSION:
                raise BundleError(f"{root} has format version {version}. Upgrade CaloArena to open it.")
            return cls(root, Manifest.from_dict(fields))
        except KeyError as error:
            raise BundleError(f"{path} lacks the key {error}.") from error
        except (tomllib.TOMLDecodeError, UnicodeDecodeError, TypeError) as error:
            raise BundleError(f"{path} cannot be read: {error}") from error

    @property
    def public(self) -> Path:
        return self.root / "public"

    @property
    def private(self) -> Path:
        return self.root / "private"

    @property
    def task(self) -> Task:
        return get_task(self.manifest.task)

    def truth(self) -> Truth:
        return self.task.open_truth(self)
