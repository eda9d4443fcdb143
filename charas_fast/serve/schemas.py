"""The bodies of requests and answers. Requests are checked against them; answers are only described."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

_REVIEW = "The screen is gorgeous, but the fan is far too loud."

MOST_QUESTION_CHARACTERS = 1_000  # One is read again with each text.

_Term = Annotated[str, Field(max_length=100)]
_Terms = Annotated[list[_Term], Field(max_length=100, fail_fast=True)]
_Question = Annotated[str, Field(max_length=MOST_QUESTION_CHARACTERS)]


class _Request(BaseModel):
    topics: _Terms | Annotated[dict[_Term, _Terms], Field(max_length=100)] | None = Field(
        None, description="Names, or example terms by each name. They replace the server's topics."
    )


class FindRequest(_Request):
    model_config = ConfigDict(strict=True, extra="forbid", json_schema_extra={"examples": [{"texts": [_REVIEW]}]})

    texts: list[str | None] = Field(fail_fast=True, description="A blank text, or null, has no aspects.")
    question: _Question | Annotated[list[_Question | None], Field(fail_fast=True)] | None = Field(
        None, description="What the texts answer: one for all, or one for each."
    )


class Example(BaseModel):
    """What to judge. Any other key, such as an id, comes back in the row.

    A model that reads questions reads an example's `question`, unless the request has one.
    """

    model_config = ConfigDict(strict=True, extra="allow")

    text: str | None
    aspect: str | None = Field(None, description="Without offsets, its first mention is judged.")
    start: int | None = Field(None, description="In Unicode code points, from 0.")
    end: int | None = Field(None, description="Past the aspect's last character.")
    text_pair: str | None = Field(None, description="For a model that judges pairs of texts.")


class PredictRequest(_Request):
    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        json_schema_extra={"examples": [{"examples": [{"text": _REVIEW, "aspect": "fan"}]}]},
    )

    examples: list[Example] = Field(fail_fast=True)
    question: _Question | None = Field(None, description="What all the texts answer.")


class Opinion(BaseModel):
    text: str
    start: int
    end: int


class Row(BaseModel):
    """As `charas-fast predict` writes it. Offsets count Unicode code points."""

    text: str | None = Field(None, description="/find leaves it out of a very large answer, with a warning.")
    text_pair: str | None = Field(None, description="Only if the request has pairs.")
    question: str | None = Field(None, description="Only if the request has questions.")
    aspect: str | None = Field(description="null for a whole text, or for an opinion about nothing named.")
    start: int | None
    end: int | None
    topic: str | None = Field(None, description="Only if the request or the server has topics.")
    label: str | None
    request: bool | None = Field(None, description="Whether it asks for something. Only from a model that can tell.")
    opinions: list[Opinion] | None = Field(None, description="Only from a model that finds opinions.")
    probabilities: dict[str, float] | None
    note: str | None = Field(None, description="Only in a row without a label: why.")


class _Answer(BaseModel):
    warnings: list[str] = Field([], description="Only if there are any, such as of offsets that were moved.")


class FindAnswer(_Answer):
    results: list[list[Row]] = Field(description="A list for each text, left to right.")


class PredictAnswer(_Answer):
    results: list[Row] = Field(description="A row for each example.")


class Health(BaseModel):
    status: str = "ok"
    engine: str
    task: str | None = Field(description="What the model judges: aspect, pair or text; null if it does not say.")
    finds_aspects: bool
    reads_questions: bool
    needs_token: bool
    max_characters: int = Field(description="The most that a text may have.")


class Refusal(BaseModel):
    detail: str = Field(description="The cause.")
