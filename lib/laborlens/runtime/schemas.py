"""The tables through which stages and users meet. docs/tables.md explains each column."""

import pandas as pd
import pyarrow as pa

TASKS = ("routine", "complex", "creative")
SCORE_RANGE = (0.0, 10.0)
# Below this `first_stage_f`, an effect's interval is not to be trusted.
WEAK_INSTRUMENT = 10
# Among all models' forecasts, the one that validation chose.
PUBLISHED = "published"

_TEXT, _WHOLE, _REAL = pa.string(), pa.int64(), pa.float64()


def _columns(kind: pa.DataType, *names: str) -> list[pa.Field]:
    return [pa.field(name, kind) for name in names]


_POSTING = [
    *_columns(_TEXT, "employer", "title"),
    # One firm's texts, which share a shard, may pass the 2 GB of a plain column.
    pa.field("text", pa.large_string()),
    pa.field("posted", pa.date32()),
    pa.field("year", _WHOLE),
    *_columns(_TEXT, "location", "country", "sector"),
    pa.field("salary", _REAL),
    *_columns(_TEXT, "salary_currency", "salary_period", "salary_text"),
]
_SCORED = [
    *_columns(_TEXT, "posting_id", "source_id", "firm_id"),
    pa.field("year", _WHOLE),
    *_columns(_TEXT, "country", "sector", "duplicate_group"),
]
_PROBABILITIES = _columns(pa.float32(), *(f"p_{task}" for task in TASKS))
_LABELS = [*_columns(_TEXT, "posting_id", "firm_id", "title", "text", "task"), pa.field("aife", _REAL)]
_EMBEDDING = pa.field("embedding", pa.large_list(pa.float16()))
_FIRM_YEAR = [pa.field("firm_id", _TEXT), pa.field("year", _WHOLE)]
_FORECAST = [*_columns(_TEXT, "firm_id", "employer"), *_columns(_WHOLE, "origin", "horizon")]
_PERSON_YEAR = [*_columns(_TEXT, "survey", "person_id"), pa.field("year", _WHOLE)]
_RECORD = [*_PERSON_YEAR, pa.field("occupation", _TEXT)]
_HISTORIES = [
    *_RECORD,
    pa.field("split", _TEXT),
    pa.field("birth_year", _WHOLE),
    *_columns(_REAL, "weight", "draw"),
]
_CHANCES = _columns(_REAL, "probability", "p_move", "p_unemployed", "p_not_working", "valid_mass", "skipped_mass")
_MODEL = pa.field("model", _TEXT)
_ASKED = [pa.field("origin", _TEXT), *_columns(pa.bool_(), "rare_age", "rare_year", "rare_gap", "rare_origin")]
_CODED = [*_columns(_TEXT, "code", "label"), pa.field("confidence", _REAL), pa.field("reason", _TEXT)]
_OCCUPATION_SUM = [pa.field("code", _TEXT), pa.field("total", _REAL)]
_REPLICATE = [pa.field("replicate", _WHOLE), *_columns(_TEXT, "model", "outcome", "term"), pa.field("estimate", _REAL)]
_GUESS = [pa.field("method", _TEXT), pa.field("row", _WHOLE), pa.field("aife", _REAL), pa.field("task", _TEXT)]
_WARNING = [
    *_FORECAST,
    pa.field("hiring_year", _WHOLE),
    *_columns(_REAL, "routine", "change", "low", "high"),
    pa.field("flag", _TEXT),
]
_BY_MODEL = [
    *_columns(_TEXT, "firm_id", "model"),
    *_columns(_WHOLE, "origin", "horizon", "year"),
    *_columns(_REAL, "forecast", "low", "high", "native_low", "native_high", "current"),
]
_IMPORTANCE = [
    *_columns(_WHOLE, "origin", "horizon"),
    pa.field("variable", _TEXT),
    *_columns(_REAL, "error_rise", "tft_weight"),
]
_POSTINGS_AT_RISK = [
    *_columns(_TEXT, "code", "title"),
    *_columns(_WHOLE, "postings", "routine"),
    pa.field("at_risk", _REAL),
]
_TOKENS = pa.list_(pa.int32())

SCHEMAS = {
    name: pa.schema(fields)
    for name, fields in {
        "records": [pa.field("source_id", _TEXT), *_POSTING, pa.field("where", _TEXT)],
        "rejects": _columns(_TEXT, "where", "reason"),
        "spellings": [pa.field("employer", _TEXT), pa.field("postings", _WHOLE)],
        "employers": [*_columns(_TEXT, "employer", "firm_id", "firm"), pa.field("postings", _WHOLE)],
        "postings": [
            *_columns(_TEXT, "posting_id", "source_id", "firm_id"),
            *_POSTING,
            *_columns(_TEXT, "duplicate_group", "where"),
        ],
        "duplicates": _columns(_TEXT, "source_id", "where", "posting_id"),
        "activity": [*_FIRM_YEAR, *_columns(_WHOLE, "postings", "halves")],
        "candidates": [*_columns(_TEXT, "posting_id", "shard"), *_columns(_WHOLE, "year"), pa.field("draw", _REAL)],
        "sample": _columns(_TEXT, "posting_id", "firm_id", "title", "text"),
        "labels": _LABELS,
        "held_out": _LABELS,
        "checks": [pa.field("raw", pa.float32()), *_PROBABILITIES],
        "rounded_scores": _columns(pa.float32(), "exact", "rounded"),
        "gold_candidates": [
            *_columns(_TEXT, "posting_id", "firm_id", "country", "duplicate_group", "shard"),
            *_columns(_WHOLE, "year", "length", "firm_postings"),
        ],
        "gold_sample": [
            *_columns(_TEXT, "id", "set", "posting_id", "source_id", "firm_id", "employer", "title", "text"),
            *_columns(_TEXT, "country", "region", "size", "length"),
            *_columns(_WHOLE, "year", "firm_postings"),
            pa.field("probability", _REAL),
        ],
        "coder_agreement": [
            pa.field("set", _TEXT),
            pa.field("n", _WHOLE),
            *_columns(_REAL, "icc", "kappa_high", "kappa_task"),
        ],
        "disagreements": [
            pa.field("id", _TEXT),
            *_columns(_REAL, "aife_1", "aife_2"),
            *_columns(_TEXT, "task_1", "task_2", "title", "text"),
        ],
        "teacher_misses": [
            pa.field("title", _TEXT),
            *_columns(_REAL, "aife", "teacher_aife"),
            *_columns(_TEXT, "task", "teacher_task", "evidence", "text"),
        ],
        "teacher_confusion": [pa.field("task", _TEXT), *_columns(_WHOLE, *TASKS)],
        "prompts": [
            pa.field("version", _WHOLE),
            *_columns(_TEXT, "model", "made"),
            *_columns(_WHOLE, "n", "usable"),
            *_columns(_REAL, "accuracy", "r", "mae", "usd"),
            pa.field("fails", _TEXT),
        ],
        "guesses": [*_GUESS, *_columns(_REAL, "seconds", "usd"), pa.field("is_local", pa.bool_())],
        "evaluated": [*_GUESS, *_columns(_TEXT, "posting_id", "title", "gold_task"), pa.field("gold_aife", _REAL)],
        "measure_metrics": [
            *_columns(_TEXT, "method", "by", "group", "metric"),
            pa.field("n", _WHOLE),
            *_columns(_REAL, "value", "low", "high", "difference", "difference_low", "difference_high"),
        ],
        "method_costs": [pa.field("method", _TEXT), *_columns(_REAL, "hours_per_million", "usd_per_million")],
        "corrected_means": [
            *_columns(_TEXT, "over", "measure"),
            *_columns(_WHOLE, "year", "gold"),
            *_columns(_REAL, "effective", "plain", "corrected", "se", "low", "high"),
        ],
        "merges": [
            *_columns(_TEXT, "employer", "firm"),
            pa.field("postings", _WHOLE),
            pa.field("by_rules", pa.bool_()),
        ],
        "matching": [
            pa.field("method", _TEXT),
            *_columns(_REAL, "precision", "recall"),
            *_columns(_WHOLE, "pairs", "names"),
        ],
        "raw_scores": [
            *_SCORED,
            pa.field("raw", pa.float32()),
            *_PROBABILITIES,
            pa.field("tokens", _WHOLE),
            _EMBEDDING,
        ],
        "set_aside": _columns(_TEXT, "posting_id", "source_id", "where"),
        "scores": [*_SCORED, pa.field("aife", _REAL), pa.field("task", _TEXT), *_PROBABILITIES],
        "index": [
            *_FIRM_YEAR,
            pa.field("postings", _WHOLE),
            *_columns(_REAL, "aife", *TASKS, "aife_variance"),
            *_columns(_TEXT, "employer", "sector", "country"),
        ],
        "halves": [
            *_FIRM_YEAR,
            *_columns(_WHOLE, "half", "postings"),
            *_columns(_REAL, "aife", *TASKS, "routine_non_ai"),
        ],
        "effects": [
            *_columns(_TEXT, "model", "outcome", "term"),
            *_columns(_REAL, "estimate", "se", "low", "high"),
            *_columns(_WHOLE, "n", "firms"),
            pa.field("clusters", _WHOLE),
            pa.field("informative", _REAL),
            pa.field("error", _TEXT),
            *_columns(_REAL, "p", "first_stage_f", "event_time", "band_low", "band_high", "gap_low", "gap_high"),
            *_columns(_REAL, "bootstrap_se", "bootstrap_low", "bootstrap_high", "replicates"),
        ],
        "leads": [*_columns(_TEXT, "model", "outcome"), *_columns(_REAL, "chi2", "df", "p")],
        "cohort_effects": [
            pa.field("outcome", _TEXT),
            *_columns(_WHOLE, "cohort", "year"),
            *_columns(_REAL, "estimate", "se"),
            *_columns(_WHOLE, "treated", "untreated"),
        ],
        "rotemberg": [*_columns(_TEXT, "outcome", "code"), *_columns(_REAL, "weight", "estimate", "exposure")],
        "estimation_sample": _FIRM_YEAR,
        "firm_panel": [*_FIRM_YEAR, pa.field("postings", _WHOLE), *_columns(_TEXT, "sector", "country")],
        "occupation_cells": [*_FIRM_YEAR, *_columns(_WHOLE, "half", "postings"), *_OCCUPATION_SUM],
        "occupation_totals": [*_columns(_WHOLE, "year", "postings", "firms"), *_OCCUPATION_SUM],
        "drawn_effects": _REPLICATE,
        "replicates": _REPLICATE,
        "frontiers": [
            pa.field("sector", _TEXT),
            *_columns(_WHOLE, "year", "postings"),
            pa.field("total", pa.list_(_REAL)),
        ],
        "embedding_sample": [pa.field("year", _WHOLE), _EMBEDDING],
        "indicators": [
            *_FIRM_YEAR,
            pa.field("origin", _WHOLE),
            *_columns(_REAL, "velocity", "own_move", "dispersion", "distance"),
            pa.field("frontier", _TEXT),
        ],
        "forecasts": [
            *_FORECAST,
            pa.field("model", _TEXT),
            *_columns(_REAL, "forecast", "low", "high", "current", "actual"),
            pa.field("year", _WHOLE),
        ],
        "series": [*_FIRM_YEAR, pa.field("value", _REAL), pa.field("employer", _TEXT)],
        "window_forecasts": _BY_MODEL,
        "model_forecasts": [*_BY_MODEL, pa.field("actual", _REAL)],
        "window_importance": _IMPORTANCE,
        "importance": _IMPORTANCE,
        "forecast_errors": [
            *_columns(_TEXT, "model", "versus"),
            *_columns(_WHOLE, "horizon", "origin", "n"),
            *_columns(_REAL, "mae", "rmse", "versus_mae", "difference", "low", "high"),
        ],
        "forecast_coverage": [
            *_columns(_TEXT, "model", "by", "group"),
            *_columns(_WHOLE, "horizon", "n"),
            *_columns(_REAL, "native_coverage", "native_width", "coverage", "width"),
        ],
        "granger": [
            pa.field("indicator", _TEXT),
            *_columns(_WHOLE, "horizon", "n"),
            *_columns(_REAL, "coefficient", "se", "p", "r2_gain"),
        ],
        "warning_skill": [
            *_columns(_TEXT, "fall", "rule"),
            *_columns(_WHOLE, "horizon", "n", "warned", "falls"),
            *_columns(_REAL, "precision", "recall", "base_rate"),
        ],
        "warnings": _WARNING,
        "implied_changes": [*_WARNING, *_columns(_REAL, "implied", "observed")],
        "exposure_sums": _POSTINGS_AT_RISK,
        "exposure": [*_POSTINGS_AT_RISK, pa.field("exposure", _REAL)],
        "carried_exposure": [pa.field("code", _TEXT), pa.field("exposure", _REAL)],
        "expected_moves": [*_columns(_WHOLE, "origin", "records"), pa.field("sums", pa.list_(_REAL))],
        "observed_moves": _columns(_WHOLE, "person", "origin", "label"),
        "reallocation": [
            *_columns(_TEXT, "code", "title"),
            pa.field("exposure", _REAL),
            pa.field("exposed", pa.bool_()),
            *_columns(_REAL, "p_stay", "p_move", "p_move_known", "p_leave_work", "to_exposed", "destination_exposure"),
            *_columns(_WHOLE, "records", "people", "moves", "exits"),
        ],
        "flows": [
            *_columns(_TEXT, "origin", "origin_title", "destination", "destination_title", "state"),
            pa.field("rank", _WHOLE),
            pa.field("probability", _REAL),
            *_columns(_WHOLE, "moves", "records"),
            pa.field("destination_exposure", _REAL),
            pa.field("destination_exposed", pa.bool_()),
        ],
        "risers": [*_FORECAST, *_columns(_REAL, "current", "forecast", "low", "high")],
        "histories": _HISTORIES,
        "corpus": _HISTORIES,
        "corpus_rejects": _columns(_TEXT, "where", "reason"),
        "occupations": _columns(_TEXT, "code", "title", "state"),
        "tokens": [pa.field("person", _WHOLE), *_columns(_TOKENS, "tokens", "positions", "starts", "ends")],
        "record_embeddings": [pa.field("record", _WHOLE), _EMBEDDING],
        "scored": [pa.field("record", _WHOLE), *_RECORD, pa.field("log_probability", _REAL), *_CHANCES],
        "transitions": [_MODEL, *_RECORD, pa.field("log_probability", _REAL), *_CHANCES],
        "career_metrics": [
            *_columns(_TEXT, "model", "versus", "by", "subgroup", "metric"),
            *_columns(_REAL, "value", "se"),
            pa.field("n", _WHOLE),
        ],
        "calibration": [
            *_columns(_TEXT, "model", "event"),
            pa.field("decile", _WHOLE),
            *_columns(_REAL, "predicted", "actual"),
            pa.field("n", _WHOLE),
        ],
        "probes": [
            pa.field("record", _WHOLE),
            *_columns(_TEXT, "analysis", "variant"),
            pa.field("log_probability", _REAL),
        ],
        "occupation_vectors": [pa.field("vector", pa.list_(pa.float32()))],
        "analyses": [
            *_columns(_TEXT, "model", "analysis", "variant", "records"),
            *_columns(_REAL, "value", "baseline", "se", "correlation"),
            pa.field("n", _WHOLE),
        ],
        "advantage": [pa.field("quintile", _WHOLE), *_columns(_REAL, "gain", "se"), pa.field("n", _WHOLE)],
        "predictions": [
            _MODEL,
            *_PERSON_YEAR,
            pa.field("rank", _WHOLE),
            *_columns(_TEXT, "occupation", "title"),
            pa.field("probability", _REAL),
            *_ASKED,
        ],
        "history_embeddings": [_MODEL, *_PERSON_YEAR, *_ASKED],
        "paths": [_MODEL, *_PERSON_YEAR, pa.field("path", _WHOLE), *_columns(_TEXT, "occupation", "title"), *_ASKED],
        "cross_fitted": [_MODEL, *_RECORD, pa.field("fold", _WHOLE), *_CHANCES],
        "sweep": [
            *_columns(_TEXT, "model", "metric"),
            *_columns(_REAL, "value", "test_se", "training_se"),
            *_columns(_WHOLE, "n", "replicates", "failed"),
            pa.field("versus", _TEXT),
            *_columns(_REAL, "difference", "difference_test_se", "difference_training_se"),
            pa.field("folder", _TEXT),
        ],
        "taxonomy": [*_columns(_TEXT, "code", "title"), pa.field("is_group", pa.bool_())],
        "examples": _columns(_TEXT, "text", "tasks", "key", "code", "origin"),
        "unknown_codes": _columns(_TEXT, "where", "reason"),
        # These have the user's columns first.
        **{name: [] for name in ("inputs", "codes", "review")},
        "answers": [
            *_columns(_WHOLE, "row", "question", "answer"),
            *_columns(_TEXT, "text", "tasks", "code", "where"),
            pa.field("has_code", pa.bool_()),
        ],
        "distinct_answers": [pa.field("answer", _WHOLE), *_columns(_TEXT, "text", "tasks")],
        "suggestions": [pa.field("answer", _WHOLE), pa.field("digits", _TEXT), *_CODED],
        "crosswalk": [*_columns(_TEXT, "code", "target"), pa.field("weight", _REAL)],
        "by_code": _columns(_TEXT, "code"),
        "agreement": [
            *_columns(_TEXT, "model", "column", "digits", "titles"),
            pa.field("n", _WHOLE),
            *_columns(_REAL, "accuracy", "se", "top_3", "kappa", "confidence"),
        ],
        "coverage": [
            *_columns(_TEXT, "model", "digits"),
            *_columns(_REAL, "share_coded", "threshold", "accuracy", "confidence"),
        ],
        "confusions": [
            *_columns(_TEXT, "model", "digits", "true_code", "true_label", "code", "label"),
            pa.field("n", _WHOLE),
            pa.field("example", _TEXT),
        ],
        "asked_titles": _columns(_TEXT, "title", "shard"),
        "coded_titles": [pa.field("title", _TEXT), *_CODED],
        "posting_codes": [*_SCORED[:4], pa.field("title", _TEXT), *_CODED],
        "trials": [_MODEL, pa.field("replicate", _WHOLE), *_columns(_TEXT, "folder", "error")],
    }.items()
}


def conform(name: str, rows: pa.Table | pd.DataFrame) -> pa.Table:
    """The declared columns with their types, then any others. A missing column is a bug, and raises."""
    table = pa.Table.from_pandas(rows, preserve_index=False) if isinstance(rows, pd.DataFrame) else rows
    schema = SCHEMAS[name]
    if not schema.names:
        return table.replace_schema_metadata()
    if not table.num_rows:
        declared = schema.empty_table()
    else:
        declared = pa.table([table[field.name].cast(field.type) for field in schema], schema=schema)
    for other in table.column_names:
        if other not in schema.names:
            declared = declared.append_column(other, table[other])
    return declared
