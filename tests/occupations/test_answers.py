import datetime
import io

import pandas as pd
import pytest

from laborlens.occupations.files import answers
from laborlens.occupations.settings import AnswerColumns
from laborlens.runtime.errors import UserError
from laborlens.runtime.tables.settings import ReadSettings


def read(source, **named):
    return answers.read([source], [answers.layout(source, AnswerColumns(**named), ReadSettings())], ReadSettings())


def test_in_a_file_of_answers_alone_a_blank_line_is_a_person_and_a_comma_is_text(file):
    table, _ = read(file("answers.csv", 'Beruf\r\nLehrer, Grundschule\r\n\r\n"Koch; Kellner"\r\nBeruf\r\n\r\n'))

    assert table["Beruf"].to_pylist() == ["Lehrer, Grundschule", None, "Koch; Kellner", "Beruf"]


def test_beside_other_columns_a_blank_row_is_nobody(file):
    table, _ = read(file("answers.csv", "Welle 3\nid;Beruf\n007; Koch \n;\n008;\n"))

    assert table.to_pydict() == {"id": ["007", "008"], "Beruf": ["Koch ", None]}


def test_a_workbooks_cells_keep_their_types(file):
    cells = {"id": [1, 2], "weight": [1.5, 2], "born": [datetime.date(1990, 1, 2), None], "job": ["Koch", -9]}
    pd.DataFrame(cells).to_excel(buffer := io.BytesIO(), index=False, engine="xlsxwriter")

    table, _ = read(file("answers.xlsx", buffer.getvalue()))
    assert table.to_pydict() == cells | {"job": ["Koch", "-9"]} and table["id"].type == "int64"


def test_several_questions_each_have_their_tasks_and_codes(file):
    source = file("answers.csv", "own,does,mother,kldb\nKoch,kocht,Ärztin,814\n")

    _, asked = read(source, text=["own", "mother"], tasks=["does", "-"], code=["-", "kldb"])
    assert asked[["text", "tasks", "code"]].fillna("").values.tolist() == [["Koch", "kocht", ""], ["Ärztin", "", "814"]]


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({}, "no column of job titles. It has: v1, v2"),
        ({"text": ["v1", "v3"]}, "no column v3, which columns.text names"),
    ],
)
def test_a_missing_column_is_named(file, named, message):
    with pytest.raises(UserError, match=message):
        read(file("answers.csv", "v1,v2\nKoch,1\n"), **named)
