"""Scoring on a CPU."""

import shutil
from pathlib import Path

import numpy as np
from common import real_postings, timed, write_corpus

import laborlens

_BUDGET = 2048


def against_sentence_transformers(inputs: dict[str, str], scratch: Path) -> None:
    from sentence_transformers import SentenceTransformer

    from laborlens.aife.scorer import RANGES, Scorer

    real, model = real_postings(inputs["postings"]), shutil.copytree(_model(inputs), scratch / "model")
    rows, others = real[:1000], real[-256:]
    seen = ([row[name] for row in others] for name in ("title", "text"))
    (model / RANGES).write_bytes(Scorer(model, "cpu", "fp32", _BUDGET).input_ranges(*seen))
    titles, texts = ([row[name] for row in rows] for name in ("title", "text"))
    documents = [f"{title}\n{text}" if title else text for title, text in zip(titles, texts, strict=True)]
    peer = SentenceTransformer(str(model), device="cpu", model_kwargs={"dtype": "float32"})
    peer.encode(documents[:64])
    slow, exact = timed(peer.encode, documents)[1], None
    for precision in dict.fromkeys(["fp32", "int8", inputs.get("precision", "fp32")]):
        scorer = Scorer(model, "cpu", precision, _BUDGET)
        assert scorer.token_limit == peer.max_seq_length
        alone = np.concatenate([scorer([titles[row]], [texts[row]])["raw"] for row in range(64)])
        columns, fast = timed(scorer, titles, texts)
        scores = columns["raw"].to_numpy()
        exact = scores if exact is None else exact
        print(
            f"Scoring in {precision}: {len(rows) / fast:.0f} a second, {slow / fast:.2f} times sentence-transformers; "
            f"r {np.corrcoef(scores, exact)[0, 1]:.5f} with fp32, mean shift {(scores - exact).mean():+.4f}; "
            f"a batch moves a score by at most {np.abs(alone - scores[:64]).max():.1e}"
        )


def against_a_bare_loop(inputs: dict[str, str], scratch: Path) -> None:
    from laborlens.aife.scorer import Scorer

    corpus = write_corpus(real_postings(inputs["postings"]), int(inputs.get("scored", 20_000)), scratch / "corpus")
    precision, model = inputs.get("precision", "fp32"), _model(inputs)
    run = laborlens.run(
        "measure", "cpu", input=corpus, out=scratch / "run", student={"path": model}, precision=precision
    )
    [through_ray] = (stage.seconds for stage in run.status() if stage.key.startswith("score-"))
    scorer, postings = Scorer(model, "cpu", precision, _BUDGET), run["postings"].fillna({"title": ""})
    bare = timed(scorer, postings.title.tolist(), postings.text.tolist())[1]
    print(f"Scoring {len(postings):,} through Ray: {through_ray:.0f} s, {bare / through_ray:.2f} times a bare loop")


def _model(inputs: dict[str, str]) -> Path:
    return next(Path(inputs["student"]).resolve().glob("stages/student-*/model"))
