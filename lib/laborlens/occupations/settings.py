"""Settings of occupation coding."""

from typing import Literal, Self

from pydantic import model_validator

from laborlens.runtime.settings import Listed, Settings, setting
from laborlens.training.settings import TrainingSettings

ModelName = Literal["default", "flat", "digits", "hierarchical", "augmented", "boosted"]


class AnswerColumns(Settings):
    text: Listed[str] = setting([], "job titles, or [own,mother,father]; by default text, title, occupation or Beruf")
    tasks: Listed[str] = setting([], "what the person does, for each text column in turn")
    code: Listed[str] = setting([], "true codes, for each text column in turn")

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if len(set(self.text)) < len(self.text):
            raise ValueError("columns.text names a column twice.")
        for name, listed in (("tasks", self.tasks), ("code", self.code)):
            if listed and len(listed) != max(1, len(self.text)):
                raise ValueError(f"columns.{name} needs one name for each text column. Write - where there is none.")
        return self


class EncoderSettings(Settings):
    model: str | None = setting(
        "ibm-granite/granite-embedding-107m-multilingual", "sentence encoder: a hub name or a folder; null for none"
    )
    revision: str | None = setting(None, "its commit; by default the latest")
    pooling: Literal["cls", "mean"] = setting("cls", "cls or mean, as the encoder was trained")


class FineTuningSettings(Settings):
    model: str = setting("google-bert/bert-base-german-cased", "encoder or decoder of the paper's four strategies")
    revision: str | None = setting(None, "its commit; by default the latest")
    # With dropout the size of a pass bears on the random draws, so it is not left to the hardware.
    training: TrainingSettings = TrainingSettings(epochs=7, batch_size=16, learning_rate=5e-5, micro_batch=16)


class BoostingSettings(Settings):
    rounds: int = setting(40, "most rounds; it stops sooner when held-out titles gain no more", ge=1)
    depth: int = setting(8, "of each tree", ge=1)
    learning_rate: float = setting(0.5, "shrinkage of each tree", gt=0, le=1)


class CoderSettings(Settings):
    """What a coder is made from, or where a saved one is."""

    taxonomy: Listed[str] = setting([], "the publisher's file of codes and titles, or any code,title table")
    index: Listed[str] = setting([], "the publisher's list of job titles with their codes, or [a,list] of them")
    train: Listed[str] = setting([], "answers that are already coded, and corrected review sheets")
    train_columns: AnswerColumns = AnswerColumns()
    coder: str | None = setting(None, "use the coder of this run folder, in place of taxonomy, index and train")
    encoder: EncoderSettings = EncoderSettings()

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.coder and (self.taxonomy or self.index or self.train):
            raise ValueError(
                "A saved coder is used as it is. To learn more, give taxonomy, index and train without it."
            )
        return self


class PostingCoderSettings(CoderSettings):
    min_confidence: float = setting(0.1, "a title with less stays uncoded", ge=0, le=1)

    @property
    def is_wanted(self) -> bool:
        return bool(self.coder or self.taxonomy or self.index or self.train)
