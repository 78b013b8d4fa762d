"""What the teacher is asked, and which of its replies are usable."""

import json
from dataclasses import dataclass
from importlib import resources
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from laborlens.runtime.hashing import digest


class Rating(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    # First, so that the model lists the facts before it commits to a number.
    evidence: str
    aife: float = Field(ge=0, le=10)
    task: Literal["routine", "complex", "creative"]


class Organisation(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    name: str = Field(min_length=1)


@dataclass(frozen=True)
class Question:
    prompt: str
    answer: type[BaseModel]

    def identity(self) -> str:
        return digest(self.prompt, self.response_format())

    def response_format(self) -> dict[str, Any]:
        schema = {"name": self.answer.__name__, "strict": True, "schema": self.answer.model_json_schema()}
        return {"type": "json_schema", "json_schema": schema}

    def parse(self, reply: str) -> Any:
        """The answer, or None. Nothing is repaired: a guess must not become a label."""
        try:
            return self.answer.model_validate_json(reply)
        except ValidationError:
            return None


def message(**fields: str | None) -> str:
    """As JSON, users' text cannot close its own quotes and pass for part of the prompt."""
    return json.dumps(fields, ensure_ascii=False)


def _prompt(name: str) -> str:
    return resources.files("laborlens.aife").joinpath(name).read_text(encoding="utf-8")


RATE_POSTING = Question(_prompt("prompt.md"), Rating)
NAME_EMPLOYER = Question(_prompt("names_prompt.md"), Organisation)
