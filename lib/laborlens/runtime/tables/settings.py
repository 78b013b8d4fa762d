"""What a user can state when a file does not tell it."""

import codecs
from typing import Literal

from pydantic import field_validator

from laborlens.runtime.settings import Settings, setting

DateOrder = Literal["day-first", "month-first", "year-first"]


class ReadSettings(Settings):
    dates: DateOrder | None = setting(None, "day-first, month-first or year-first, for dates like 01/02/24")
    encoding: str | None = setting(None, "if not UTF-8, UTF-16 or Windows-1252")
    sheet: str | None = setting(None, "sheet of a workbook that has several with the needed columns")

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str | None) -> str | None:
        try:
            return encoding and codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"read.encoding={encoding} is no known encoding. Try cp1250 or shift_jis.") from None
