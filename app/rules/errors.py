"""Refusals, each with the HTTP status that stands for it."""

from caloarena.scorer.errors import CaloArenaError


class RuleError(CaloArenaError):
    status = 400


class NotSignedInError(RuleError):
    status = 401


class ForbiddenError(RuleError):
    status = 403


class NotFoundError(RuleError):
    status = 404


class ConflictError(RuleError):
    status = 409


class LimitError(RuleError):
    status = 429

    def __init__(self, message: str, *, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after
