"""How surveys' files are read."""

from typing import Self

from pydantic import ConfigDict, model_validator

from laborlens.runtime.settings import Listed, Settings, setting

# Read where a file has them. Any other covariate must be asked for, since it may give the occupation away.
USUAL_FIXED, USUAL_YEARLY = ["gender", "ethnicity", "region", "birth_year"], ["education"]
_RESERVED = {
    *("person", "person_id", "year", "age", "occupation", "title", "coding", "split", "weight", "where"),
    *("record", "career", "position", "label", "draw"),
}


class PanelColumns(Settings):
    person_id: str | None = setting(None, "column of the person's id")
    year: str | None = setting(None, "of the year")
    occupation: str | None = setting(None, "of the occupation's code")
    title: str | None = setting(None, "of its title, where there is no titles= file")
    coding: str | None = setting(None, "of the Census year that each code follows")
    survey: str | None = setting(None, "of the survey, in a file that pools several")
    split: str | None = setting(None, "of train, valid or test")
    weight: str | None = setting(None, "of survey weights; none are used unless this is set")
    birth_year: str | None = setting(None, "of the year of birth")
    age: str | None = setting(None, "of the age, in its place")
    gender: str | None = setting(None, "of gender")
    ethnicity: str | None = setting(None, "of ethnicity")
    region: str | None = setting(None, "of region")
    education: str | None = setting(None, "of education")


class SurveySettings(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    columns: PanelColumns = PanelColumns()
    recode: dict[str, dict[str, str | None]] = setting({}, "recode.COLUMN.OLD=NEW, or =null to make it missing")
    coding: str | None = setting(None, "Census year that the occupation codes follow; needs crosswalks=")
    map: str | None = setting(None, "variable-by-wave map of a wide file: a YAML file, or nlsy79")
    codebook: str | None = setting(None, "its NLS .sdf; by default the one beside it")


class Covariates(Settings):
    fixed: Listed[str] = setting(USUAL_FIXED, "columns that describe the person; the first known value counts")
    yearly: Listed[str] = setting(USUAL_YEARLY, "columns known before the year's occupation is")
    job: Listed[str] = setting([], "columns that describe the job, such as pay or free text; they inform later years")

    @property
    def names(self) -> list[str]:
        return [*self.fixed, *self.yearly, *self.job]

    @property
    def categories(self) -> list[str]:
        """Those that sort people into groups before the year's occupation is known."""
        return [name for name in (*self.fixed, *self.yearly) if name != "birth_year"]

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        for name in self.names:
            if name in _RESERVED:
                raise ValueError(f"{name} cannot be a covariate, as the panel has its own column of that name.")
            if self.names.count(name) > 1:
                raise ValueError(f"{name} is listed twice in covariates.fixed, covariates.yearly and covariates.job.")
        return self
