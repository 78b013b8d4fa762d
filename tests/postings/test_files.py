import json

import pytest

from laborlens.postings import files
from laborlens.postings.settings import ColumnSettings
from laborlens.runtime.errors import UserError
from laborlens.runtime.tables.settings import ReadSettings


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl.gz", "a.nq.gz", "part_0.gz"])
def test_an_empty_file_is_named(file, name):
    with pytest.raises(UserError, match=f"{name} holds no rows"):
        files.check(file(name, b""), files.wanted_columns(ColumnSettings()), ReadSettings())


def test_a_year_column_that_the_user_names_beats_a_date_column_that_we_find(file):
    source = file("a.csv", "text,date,posting_yr\na,2024-06-01,2019\n")
    [piece] = files.pieces(source, files.wanted_columns(ColumnSettings(year="posting_yr")), ReadSettings())
    [record] = piece().tables["records"].to_pylist()
    assert (record["year"], record["date"]) == (2019, "2024-06-01")


def test_a_date_late_in_the_file_settles_the_order_of_all(file):
    source = file("a.csv", "text,date\n" + "a,03/04/2024\n" * 6000 + "a,04/25/2024\n")
    first = next(files.pieces(source, files.wanted_columns(ColumnSettings()), ReadSettings()))
    assert str(first().tables["records"]["posted"][0]) == "2024-03-04"


def test_nesting_beyond_the_limits_costs_only_its_line(file):
    texts = [
        "<div>" * 39_000,
        "<p>" + "<b>" * 1001,
        "<p>" + "<b>" * 900 + "<p>a" * 20_000,
        "<div><b>b</b><br></div>" * 2000,
    ]
    lines = [json.dumps({"text": text}) for text in texts] + ['{"text":' * 10**5]
    [piece] = files.pieces(
        file("a.jsonl", "\n".join(lines) + "\n"), files.wanted_columns(ColumnSettings()), ReadSettings()
    )

    tables = piece().tables
    assert tables["records"]["text"].to_pylist() == ["\n".join("a" * 20_000), "\n".join("b" * 2000)]
    assert [reason[:14] for reason in tables["rejects"]["reason"].to_pylist()] == [
        *["HTML that is n"] * 2,
        "malformed JSON",
    ]
