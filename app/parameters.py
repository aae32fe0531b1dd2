"""Read a request's query and JSON body."""

from typing import TypeVar

from flask import request
from pydantic import BaseModel, ValidationError

from caloarena.app.rules.errors import RuleError

Body = TypeVar("Body", bound=BaseModel)


def round_number() -> int | None:
    """Return the round that `?round=` asks for."""
    number = request.args.get("round")
    if number is not None and not (number.isdecimal() and len(number) < 10):
        raise RuleError("The round is a whole number.")
    return None if number is None else int(number)


def json_body(model: type[Body]) -> Body:
    """Check the body against a model. An empty body stands for an empty object."""
    try:
        return model.model_validate_json(request.get_data() or b"{}", strict=True)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc'])) or 'body'}: {fault['msg']}" for fault in error.errors()[:5])
        raise RuleError("The JSON body is wrong. " + "; ".join(faults)) from None
