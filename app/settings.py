"""The installation's settings, read from `CALOARENA_*` variables."""

import secrets
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Self

from flask import current_app
from pydantic import Field, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
from sqlalchemy import make_url

from caloarena.scorer.errors import InputError
from caloarena.scorer.limits import MAX_UPLOAD_BYTES

PREFIX = "CALOARENA_"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True)

    home: Path = Field(default_factory=lambda: Path.home() / ".caloarena")
    base_url: str = Field(default="", pattern=r"^$|^https?://[^/]+/?$")
    secret_key: str = Field(default="", pattern=r"^$|^.{16,}$")
    trusted_proxies: int = Field(default=0, ge=0)
    metrics_token: str = ""
    database_url: str = Field(default="", pattern=r"^$|^(postgres|postgresql|sqlite)(\+\w+)?://")
    broker_url: str = Field(default="", pattern=r"^$|^rediss?://")

    s3_url: str = Field(default="", pattern=r"^$|^https?://[^/]+/[^/]+")  # the endpoint, the bucket and any prefix
    s3_access_key: str = ""
    s3_secret_key: str = ""
    s3_region: str = "us-east-1"
    cache_gb: float = Field(default=20, gt=0)

    max_upload_bytes: int = Field(default=MAX_UPLOAD_BYTES, gt=0)
    retention_days: float | None = Field(default=None, ge=0, le=36_500)
    retention_bytes: int = Field(default=2**20, ge=0)

    web_processes: int = Field(default=2, ge=1)
    web_threads: int = Field(default=32, ge=1)
    worker_processes: int = Field(default=3, ge=1)
    scoring_seconds: float = Field(default=900, gt=0)
    scoring_memory_gb: float = Field(default=8, gt=0)
    lease_seconds: float = Field(default=20, ge=1)
    stop_seconds: float = Field(default=10, ge=0)

    smtp_url: str = Field(default="", pattern=r"^$|^smtp(s|\+plain)?://")
    mail_from: str = "caloarena@localhost"

    oidc_issuer: str = ""
    oidc_client_id: str = ""
    oidc_client_secret: str = ""
    oidc_name: str = "your institute"

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @field_validator("database_url")
    @classmethod
    def _parsable(cls, url: str) -> str:
        if url:
            make_url(url)
        return url

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.s3_url and not (self.s3_access_key and self.s3_secret_key):
            raise ValueError(f"{PREFIX}S3_URL needs {PREFIX}S3_ACCESS_KEY and {PREFIX}S3_SECRET_KEY")
        if self.trusted_proxies and not self.base_url:
            raise ValueError(f"{PREFIX}TRUSTED_PROXIES needs {PREFIX}BASE_URL, the address that people type")
        return self

    def folder(self, name: str) -> Path:
        """Make a folder inside the home folder, which holds hidden labels and so is closed to other accounts."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.home / name).mkdir(mode=0o700, exist_ok=True)
        return self.home / name

    @cached_property
    def signing_key(self) -> str:
        """Return the configured secret key, or one that is generated once and kept."""
        if self.secret_key:
            return self.secret_key
        path = self.folder("secrets") / "secret_key"
        if not path.exists():
            with NamedTemporaryFile("w", dir=path.parent, buffering=1) as draft:
                print(secrets.token_urlsafe(48), file=draft)
                with suppress(FileExistsError):  # another process was first, and its key stands
                    path.hardlink_to(draft.name)
        return path.read_text().strip()

    @property
    def public_url(self) -> str:
        """Return the start of links that leave the site. It never comes from a request's Host header."""
        served = self.home / "served_at"
        return self.base_url.rstrip("/") or (served.read_text() if served.exists() else "http://127.0.0.1:8000")

    @property
    def offered_wheel(self) -> Path | None:
        """Return the newest wheel that the operator has put in `client/`, for students to install."""
        return max(self.home.glob("client/caloarena-*.whl"), key=lambda wheel: wheel.stat().st_mtime, default=None)

    def remember_address(self, url: str) -> None:
        (self.folder("") / "served_at").write_text(url)


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = (
            f"{PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg']}" if fault["loc"] else str(fault["ctx"]["error"])
            for fault in error.errors()
        )
        raise InputError("A setting is wrong. " + "; ".join(faults)) from None


def settings() -> Settings:
    """Return the running application's settings."""
    current: Settings = current_app.extensions["settings"]
    return current
