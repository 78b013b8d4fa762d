from datetime import date, datetime

import pytest

from laborlens.runtime.errors import UserError
from laborlens.runtime.tables.cells import decimal_mark, to_number
from laborlens.runtime.tables.dates import When, column_order, to_date


@pytest.mark.parametrize(
    "cell",
    [
        *("2019-09-24", "2019-09-24T23:30:00-0800", "2019-09-24 17:48:55", "2019/9/24", "20190924", "2019年9月24日"),
        *("09/24/2019 08:55:24 AM", "24/09/2019", "24.09.2019", "24.9.19", "9/24/19", "24-Sep-19", "24sep2019"),
        *("\nSeptember 24, 2017\n".replace("2017", "2019"), "Tue, 24 Sep 2019 10:00:00 +0100", "Sept. 24th, 2019"),
        *("24. September 2019", "24 de septiembre de 2019", "24 września 2019", "Posted on 2019-09-24"),
        *(43732, 43732.5, 1569326400, "1569326400000", date(2019, 9, 24), datetime(2019, 9, 24, 8)),
    ],
)
def test_date_spellings(cell):
    assert to_date(cell) == When(2019, date(2019, 9, 24))


@pytest.mark.parametrize(
    "cell",
    ["", "yesterday", "3 days ago", "2019-13-01", "31/02/2019", "1970-01-01", "0001-01-01", 7, "24-03-15", 22011],
)
def test_what_is_no_date(cell):
    assert to_date(cell) is None


def test_an_ambiguous_date_gives_only_its_year():
    assert to_date("03/04/2019") == When(2019, None)
    assert to_date("03/04/2019", "day-first").day == date(2019, 4, 3)
    assert to_date("03/04/2019", "month-first").day == date(2019, 3, 4)
    assert to_date("24-03-15", "year-first").day == date(2024, 3, 15)


def order(*cells):
    return column_order([(f"line {number}", cell) for number, cell in enumerate(cells, 2)], "Column posted")


def test_a_column_shows_its_own_order():
    assert order("03/04/2019", "25/04/2019") == "day-first"
    assert order("03/04/2019", "04/25/2019") == "month-first"
    assert order("2019-04-03", "01/01/2019", None) is None


def test_an_ambiguous_column_gets_a_message_and_never_a_guess():
    with pytest.raises(UserError, match=r"03/04/2019 on line 2 can be read two ways.*read.dates=day-first"):
        order("03/04/2019", "05/06/2019")
    with pytest.raises(UserError, match="both 25/04/2019 on line 3 and 04/25/2019 on line 4"):
        order("03/04/2019", "25/04/2019", "04/25/2019")


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        *(("2,5", 2.5), ("2.5", 2.5), ("0,125", 0.125), (",5", 0.5), ("−3", -3), ("1e3", 1000), (19.375, 19.375)),
        *(("1.234,5", 1234.5), ("1,234.5", 1234.5), ("1 234,5", 1234.5), ("1'234.5", 1234.5), ("1.234.567", 1234567)),
        *(("12,34,567", 1234567), ("45,000", 45000), ("２．５", 2.5), ("1234.567", 1234.567)),
        *(("1.2.3", None), ("12 34", None), ("1,2.3", None), ("abc", None), ("", None), (True, None)),
    ],
)
def test_number_spellings(cell, number):
    assert to_number(cell) == number


def test_a_column_shows_its_own_decimal_mark():
    assert to_number("19.375", decimal_mark(["19.375", "20.5"])) == 19.375
    assert to_number("19.375", decimal_mark(["19.375", "20,5"])) == 19375
