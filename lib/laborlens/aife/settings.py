"""Settings of the teacher, the student and scoring."""

from typing import Literal, Self

from pydantic import Field, model_validator

from laborlens.runtime.settings import Settings, resource
from laborlens.training.settings import TrainingSettings


class TeacherSettings(Settings):
    # The file's content is fingerprinted in place of its path.
    labels: str | None = resource(None, "file of labels (text, aife, task), in place of an endpoint")
    url: str | None = resource(None, "OpenAI-compatible endpoint, such as http://localhost:8000/v1")
    model: str | None = Field(None, description="the model's name at that endpoint")
    key_variable: str = resource("LABORLENS_TEACHER_KEY", "environment variable that holds its API key")
    sample: Literal["longest", "stratified"] = Field(
        "longest", description="longest posting of each firm-year, or stratified at random by year"
    )
    max_postings: int = Field(5000, ge=1, description="most postings to label")
    max_usd: float | None = Field(None, gt=0, description="most money to spend; needs both prices")
    usd_per_million_input: float | None = Field(None, ge=0, description="price of prompt tokens")
    usd_per_million_output: float | None = Field(None, ge=0, description="price of reply tokens")
    temperature: float = Field(0.0, ge=0, description="of decoding")
    max_tokens: int = Field(1024, ge=1, description="in a reply, with any reasoning")
    concurrency: int = resource(8, "requests in flight", ge=1)
    retries: int = resource(8, "tries after a 429, a 5xx or a lost connection, with back-off", ge=0)
    timeout: float = resource(120.0, "seconds to wait for a reply", gt=0)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if bool(self.url) != bool(self.model):
            raise ValueError("An endpoint needs both teacher.url=URL and teacher.model=NAME.")
        if self.url and not self.url.startswith(("http://", "https://")):
            raise ValueError("teacher.url must start with http:// or https://.")
        if self.max_usd and not self.is_priced:
            raise ValueError("teacher.max_usd needs teacher.usd_per_million_input and teacher.usd_per_million_output.")
        return self

    @property
    def is_priced(self) -> bool:
        return self.usd_per_million_input is not None and self.usd_per_million_output is not None


class StudentSettings(Settings):
    # The pinned model is fingerprinted in place of these three.
    path: str | None = resource(None, "reuse a trained student: its run folder or model folder")
    model: str = resource("answerdotai/ModernBERT-large", "encoder on the Hugging Face hub, or in a folder")
    revision: str | None = resource(None, "its branch or commit")
    pooling: Literal["mean", "cls"] = Field("mean", description="mean or cls")
    # With dropout, results would depend on the number of workers, and a CPU would train at half speed.
    dropout: float = Field(0.0, ge=0, lt=1, description="replaces every dropout rate of the encoder")
    class_balance: float = Field(0.5, ge=0, le=1, description="a task class weighs its frequency ** -this")
    validation_share: float = Field(0.15, gt=0, le=0.5, description="of the labels, held out by firm")
    training: TrainingSettings = TrainingSettings()


class ScoringSettings(Settings):
    workers: int | None = resource(None, "actors; by default one for each GPU, or each core", ge=1)
    token_budget: int = resource(65536, "padded tokens in one forward pass", ge=1)
