"""The requests of Kaggle's protocol. Fields that are not listed are ignored."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

DEFAULT_PAGE_SIZE = 20


class Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class Paged(Message):
    page: int = 1
    page_size: int = Field(default=DEFAULT_PAGE_SIZE, ge=0)
    page_token: str = Field(default="", pattern=r"^[0-9]{0,9}$")

    def reply(self, key: str, items: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """Answer with the page that was asked for. A page's token is the place of its first item."""
        size = self.page_size or DEFAULT_PAGE_SIZE
        start = int(self.page_token) if self.page_token else max(self.page - 1, 0) * size
        following = {"nextPageToken": str(start + size)} if start + size < len(items) else {}
        return {key: items[start : start + size]} | following


class Search(Paged):
    search: str = ""
    group: str = ""


class Named(Message):
    competition_name: str


class Listing(Named, Paged):
    group: str = ""
    override_public: bool = False


class File(Named):
    file_name: str


class StartUpload(File):
    content_length: int = Field(default=0, ge=0)  # the client leaves out a zero


class CreateSubmission(Named):
    blob_file_tokens: str
    submission_description: str = ""
    sandbox: bool = False


class Reference(Message):
    ref: int = Field(ge=0, lt=10**9)


class Token(Message):
    token: str
