import gzip
import json

import pandas as pd
import pytest
import scripted

import laborlens
from laborlens import UserError

pytestmark = pytest.mark.usefixtures("shared_ray")

GERMAN = """Stellenanzeigen 2024

Nr;Firma;Titel;Inhalt;Datum;Ort;Branche;Gehalt;firm_id;KldB
1;Müller GmbH;Bäcker;<p>Brot backen</p>;03/04/2024;Köln;Handwerk;2.500,50;x;01104
2;MÜLLER;Bäcker;Brot backen;25/04/2024;Köln;Handwerk;;x;01104
3;vertraulich;Koch;Suppe kochen;05/04/2024;Wien;;nach Tarif;;
4;Bolt AG;Koch;;05/04/2024;Wien;;;;
"""


def test_files_of_several_kinds_become_one_table(tmp_path):
    (tmp_path / "a.csv").write_bytes(GERMAN.encode("cp1252"))
    row = {"Nr": 9, "company": "Mueller Bank", "Inhalt": "Count money", "date_posted": "May 2, 2023", "remote": True}
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(f"{json.dumps(row)}\nnot json\n".encode()))

    run = laborlens.run("ingest", input=tmp_path, out=tmp_path / "run", columns={"text": "Inhalt", "source_id": "Nr"})

    postings = run["postings"].set_index("source_id").sort_index().astype(object).fillna("")
    assert postings.text.to_dict() == {"1": "Brot backen", "3": "Suppe kochen", "9": "Count money"}
    assert postings.posted.astype(str).tolist() == ["2024-04-03", "2024-04-05", "2023-05-02"]
    assert postings.loc["1", ["country", "sector", "salary", "KldB", "input_firm_id"]].tolist() == [
        "DE",
        "Handwerk",
        2500.5,
        "01104",
        "x",
    ]
    assert postings.loc["3", ["firm_id", "salary_text"]].tolist() == ["", "nach Tarif"]
    assert postings.remote["9"] == "True"
    assert run["duplicates"][["source_id", "posting_id"]].values.tolist() == [["2", postings.posting_id["1"]]]
    assert run["rejects"]["where"].tolist() == ["a.csv, line 7", "b.jsonl.gz, line 2"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"text,posted\na,01/02/2024\n", "Column posted of a.csv is ambiguous"),
        ("a.csv", b"text,title\n,a\n", r"holds no posting \(all rejected: 1 no text\)"),
        ("a.csv", b"", "a.csv holds no rows"),
        (
            "a.csv.gz",
            gzip.compress(b"text\n" + b"".join(b"job %d\n" % n for n in range(12_000)))[:-20],
            "a.csv.gz is cut short",
        ),
    ],
    ids=["ambiguous dates", "all rejected", "empty", "cut short"],
)
def test_input_that_cannot_be_used_finishes_no_stage(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        laborlens.run("ingest", input=tmp_path / name, out=tmp_path / "run", read={"encoding": "utf-8"})
    assert not list(tmp_path.glob("run/stages/*/manifest.json"))


def test_the_teacher_can_canonicalise_names(tmp_path):
    replies = {
        "IBM": "International Business Machines Corp.",
        "Big Blue": "International Business Machines",
        "Us": "UNKNOWN",
    }
    employers = ["IBM", "IBM", "ibm inc", "Big Blue", "Us", "Acme", "Confidential"]
    pd.DataFrame({"employer": employers, "text": [f"job {n}" for n in range(7)]}).to_csv(
        tmp_path / "a.csv", index=False
    )

    def reply(message):
        return {"name": replies[message["employer"]]} if message["employer"] in replies else "no idea"

    with scripted.teacher(reply) as server:
        teacher = {"url": server.url, "model": "m"}
        run = laborlens.run(
            "ingest", input=tmp_path / "a.csv", out=tmp_path / "run", employers={"match": "teacher"}, teacher=teacher
        )

    assert len(server.requests) == 5  # four firms, and Acme again
    firms = run["employers"].set_index("employer").firm.fillna("").to_dict()
    assert firms == {"IBM": "IBM", "ibm inc": "IBM", "Big Blue": "IBM", "Acme": "Acme", "Us": "", "Confidential": ""}
