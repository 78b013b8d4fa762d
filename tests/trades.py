"""A small scheme of trades in KldB's manner: area, field, and a last digit for the level of skill."""

import numpy as np
import pandas as pd

from laborlens.occupations.taxonomy import Taxonomy

AREAS = {"0": "Schutz", "1": "Handwerk", "2": "Dienste"}
FIELDS = {
    "01": ["Brandschutz", "Feuerwehr", "Rettungs", "Wachdienst"],
    "11": ["Holz", "Möbel", "Parkett", "Fenster", "Treppen"],
    "12": ["Metall", "Stahl", "Blech", "Kupfer", "Schweiß"],
    "21": ["Küchen", "Kantinen", "Speisen", "Büfett", "Backwaren"],
    "22": ["Garten", "Blumen", "Baumschul", "Gemüse", "Friedhofs"],
}
LEVELS = {"1": ["helfer", "gehilfe", "hilfskraft"], "2": ["techniker", "fachmann"], "3": ["meister", "leiter"]}
PLACES = ["Außendienst", "Werkstatt", "Nachtschicht", "Großbetrieb", "Ausland", "Innendienst", "Montage", "Labor"]


def titles():
    fields = {code: f"Berufe im Bereich {words[0]}" for code, words in FIELDS.items()}
    return AREAS | fields | {code + level: f"{fields[code]} (Stufe {level})" for code in fields for level in LEVELS}


def taxonomy():
    return Taxonomy(titles(), [code for code in titles() if len(code) == 3])


def index(places=PLACES):
    rows = [
        (f"{stem}{ending}{place}", field + level)
        for field, stems in FIELDS.items()
        for level, endings in LEVELS.items()
        for stem in stems
        for ending in endings
        for place in ["", *(f" ({place})" for place in places)]
    ]
    return pd.DataFrame(rows, columns=["text", "code"])


def answers(size, seed=0):
    """Half name a job. The others name only a field, so that their level is a guess."""
    rng = np.random.default_rng(seed)
    rows = index(places=[]).sample(size, replace=True, random_state=rng, ignore_index=True)
    fields = [f"macht etwas mit {rng.choice(FIELDS[code[:2]])}" for code in rows.code]
    return rows.assign(text=rows.text.where(rng.random(size) < 0.5, fields))


def save(folder):
    pd.DataFrame(titles().items(), columns=["code", "title"]).to_csv(folder / "taxonomy.csv", index=False)
    index().to_csv(folder / "index.csv", index=False)
    return {"taxonomy": folder / "taxonomy.csv", "index": folder / "index.csv"}
