import io

import pandas as pd
import pytest

from laborlens.runtime.errors import UserError
from laborlens.runtime.tables import stata
from laborlens.runtime.tables.columns import Columns
from laborlens.runtime.tables.frames import read_frame
from laborlens.runtime.tables.settings import ReadSettings

COLUMNS = Columns({"sex": [], "job": [], "pay": [], "day": []}, [])


def saved(version):
    table = pd.DataFrame({"sex": [1, 2, 9] * 50, "job": [7, 8, 7] * 50, "pay": [0.1, None, 3] * 50})
    table = table.astype({"pay": "float32"}).assign(day=pd.Timestamp("2020-03-01"))
    labels = {"sex": {1: "male", 2: "female"}, "job": {7: "Cook"}}
    table.to_stata(content := io.BytesIO(), version=version, value_labels=labels, convert_dates={"day": "td"})
    return content.getvalue()


@pytest.mark.parametrize("version", [114, 117, 118])
def test_labels_numbers_gaps_and_dates(file, monkeypatch, version):
    monkeypatch.setattr(stata, "_CHUNK_CELLS", 200)
    rows = read_frame(file("data.dta", saved(version)), COLUMNS, ReadSettings(), coded=["job"]).fillna("")

    assert len(rows) == 150 and rows["where"].iloc[-1] == "data.dta, row 150"
    assert rows[["sex", "job", "job_alias", "pay", "day"]].tail(3).values.tolist() == [
        ["male", "7", "Cook", "0.1", "2020-03-01"],
        ["female", "8", "", "", "2020-03-01"],
        ["9", "7", "Cook", "3", "2020-03-01"],
    ]


@pytest.mark.parametrize("version", [114, 118])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.8])
def test_a_file_that_is_cut_short_is_refused(file, version, share):
    whole = saved(version)
    with pytest.raises(UserError, match="cut short"):
        read_frame(file("data.dta", whole[: int(share * len(whole))]), COLUMNS, ReadSettings())
