import numpy as np
import pytest
import torch
import workers

from laborlens.careers import histories as records
from laborlens.careers.llm import finetuning, memory, packing, template
from laborlens.careers.llm.tokens import Encoder
from laborlens.careers.llm.trie import Trie
from laborlens.careers.panel.settings import Covariates
from laborlens.careers.settings import TemplateSettings
from laborlens.runtime.errors import UserError
from laborlens.training.settings import TrainingSettings

HISTORIES = workers.histories(3)
ROWS = np.arange(len(HISTORIES))
WITH_NOTES = workers.SCHEME.model_copy(update={"covariates": Covariates(fixed=["gender"], job=["duties"])})


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return workers.save_language_model(tmp_path_factory.mktemp("llama"))


@torch.no_grad()
def plainly(model, wording, histories, row):
    """Each title by a pass of its own over prompt and title, tokenised together."""
    lines = wording.texts(records.up_to(histories, np.array([row])))[0].splitlines(keepends=True)
    prompt = wording.lead + "".join(lines[:-1]) + wording.lines(histories)[row]
    start, scores = len(model.encoder.tokenizer(prompt).input_ids), []
    for title in wording.titles:
        ids = torch.tensor(model.encoder.tokenizer(f"{prompt} {title}\n").input_ids)
        steps = model.network(ids[None]).logits[0, start - 1 : -1].log_softmax(-1)
        scores.append(steps.gather(1, ids[start:, None]).sum().item())
    return np.array(scores)


def log_scores(found):
    return np.log(found.probabilities * found.valid_mass[:, None])


@pytest.mark.parametrize(
    ("architecture", "style", "changes", "by_trie"),
    [
        ("llama", "bytes", {}, True),
        ("llama", "sentencepiece", {}, True),
        ("gpt2", "bytes", {}, True),
        ("gemma2", "sentencepiece", {"final_logit_softcapping": 2.0}, True),
        ("gemma2", "bytes", {"sliding_window": 16}, False),
        ("bloom", "bytes", {}, False),
    ],
)
def test_all_titles_score_as_they_do_one_by_one(tmp_path, architecture, style, changes, by_trie):
    saved = workers.save_language_model(tmp_path, architecture, style, **changes)
    rows = ROWS[[0, 2, -1]]
    expected = np.array([plainly(workers.language_model(saved), workers.wording(), HISTORIES, row) for row in rows])

    for budget in (2048, 40):  # the trie in one pass, and five nodes at a time
        model = workers.language_model(saved, budget=budget)
        found = model.distribution(HISTORIES, rows)

        assert model.shares_history == by_trie
        np.testing.assert_allclose(log_scores(found), expected, atol=1e-4, rtol=0)
        np.testing.assert_allclose(found.probabilities.sum(1), 1)
        np.testing.assert_allclose(
            model.observed(HISTORIES, rows), expected[range(3), HISTORIES.label[rows]], atol=1e-4, rtol=0
        )


@pytest.mark.parametrize("style", ["bytes", "sentencepiece"])
def test_a_prompt_of_titles_and_examples_is_read_once_and_counts(tmp_path, style):
    saved = workers.save_language_model(tmp_path, style=style)
    wording = template.with_lead(workers.wording(1024), True, workers.histories(2, seed=5))
    model = workers.language_model(saved, wording)
    expected = plainly(model, wording, HISTORIES, 2)

    assert "Physicians' assistants\n" in wording.lead and wording.lead.count("The career of") == 2
    np.testing.assert_allclose(log_scores(model.distribution(HISTORIES, ROWS[[2]]))[0], expected, atol=1e-4, rtol=0)
    assert model.observed(HISTORIES, ROWS)[2] == pytest.approx(expected[HISTORIES.label[2]], abs=1e-4)


def test_a_career_takes_one_pass_and_each_record_one_more(llama):
    model, career, passes = workers.language_model(llama), records.of_careers(HISTORIES, np.array([0])), []
    model.network.register_forward_hook(lambda *_: passes.append(1))

    model.observed(career, np.arange(len(career)))
    assert len(passes) == 1
    model.distribution(career, np.arange(len(career)))
    assert len(passes) == 2 + len(career)


@pytest.mark.parametrize("tolerance", [0.001, 0.01, 0.1])
@pytest.mark.parametrize("seed", range(5))
def test_pruning_reads_less_and_misplaces_no_more_than_it_reports(seed, tolerance):
    rng = np.random.default_rng(seed)
    titles = sorted(
        {(*rng.integers(1, 6, rng.integers(1, 9)).tolist(), 0) for _ in range(300)}, key=lambda _: rng.random()
    )
    trie = Trie(titles)
    step = np.zeros(len(trie.token))
    for node in np.flatnonzero(trie.is_inner):
        children = np.flatnonzero(trie.parent == node)
        step[children] = np.log(rng.uniform(0.8, 1) * rng.dirichlet(np.full(len(children), 0.5)))
    read = []

    def expand(nodes):
        assert set(trie.parent[nodes]) <= {0, *read, *nodes} and not set(nodes) & set(read)
        read.extend(nodes)
        return (children := trie.children(nodes)[0]), step[children]

    first = (children := trie.children(np.array([0]))[0]), step[children]
    exact, nothing = trie.search(first, expand, 0)
    everything = len(read)
    read.clear()
    pruned, skipped = trie.search(first, expand, tolerance)

    paths = trie.sees(trie.leaves, np.arange(len(step)))
    np.testing.assert_allclose(exact, paths @ step)
    assert nothing == 0 and 0 < skipped <= tolerance and len(read) < everything
    distance = np.abs(np.exp(pruned) / np.exp(pruned).sum() - np.exp(exact) / np.exp(exact).sum()).sum() / 2
    assert distance <= skipped


def test_a_pruned_model_stays_within_its_bound(llama):
    exact = workers.language_model(llama).distribution(HISTORIES, ROWS)
    pruned = workers.language_model(llama, budget=40, prune=0.01).distribution(HISTORIES, ROWS)

    assert 0 < pruned.skipped_mass.max() <= 0.01 and (pruned.probabilities > 0).all()
    assert (np.abs(pruned.probabilities - exact.probabilities).sum(1) / 2 <= pruned.skipped_mass + 1e-4).all()


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_8_bit_weights_take_less_room_and_score_nearly_alike(tmp_path, architecture):
    saved = workers.save_language_model(tmp_path, architecture)
    full, small = workers.language_model(saved), workers.language_model(saved, int8=True)

    assert sum(each.numel() for each in small.network.buffers() if each.dtype == torch.int8) > 15_000
    assert small.network.get_memory_footprint() < full.network.get_memory_footprint()
    np.testing.assert_allclose(small.observed(HISTORIES, ROWS), full.observed(HISTORIES, ROWS), rtol=0.02)


def test_a_career_longer_than_the_context_keeps_its_latest_records(llama):
    histories, wording = workers.histories(10), workers.wording(64)
    rows, encoder = np.arange(len(histories)), Encoder(llama, wording)
    windows = encoder.windows(histories, rows)

    assert len(windows) > 10 and [row for window in windows for row in window.rows] == list(rows)
    for window in windows:
        preamble, *lines = encoder.tokenizer.decode(window.tokens).splitlines()
        whole = wording.texts(records.up_to(histories, np.array(window.rows[-1:])))[0].splitlines()
        assert len(window.tokens) <= 64 and preamble == whole[0] and lines == whole[-len(lines) :]
    with pytest.raises(UserError, match=r"Raise llm\.context"):
        Encoder(llama, template.with_lead(wording, True, histories)).windows(histories, rows)


@pytest.mark.parametrize("context", [512, 64])
def test_fine_tuning_learns_from_the_titles_or_from_every_token(llama, context):
    weighted = HISTORIES.assign(weight=1.0 + HISTORIES.position)
    model = workers.language_model(llama, workers.wording(context))
    windows = workers.windows(model.encoder, HISTORIES)

    def loss(histories, all_tokens):
        task = finetuning.task(histories, histories, windows, llama, all_tokens, False, "fp32")
        total, count = task.loss(task.build(), task.train.batch(np.arange(len(task.train))))
        return total.item(), count

    texts = [torch.tensor(tokens).long()[None] for tokens in windows.tokens]
    sums = [model.network(text, labels=text).loss.item() * (text.numel() - 1) for text in texts]
    assert loss(HISTORIES, True) == pytest.approx((sum(sums), sum(text.numel() - 1 for text in texts)), rel=1e-4)
    assert loss(weighted, False) == pytest.approx(
        (-model.observed(HISTORIES, ROWS) @ weighted.weight, len(ROWS)), rel=1e-4
    )


@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize("architecture", ["llama", "gpt2", "gemma2"])
def test_packed_careers_give_the_gradients_of_each_alone(architecture, checkpointing, tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "LOGITS_AT_ONCE", 1)
    uncapped = {"attn_logit_softcapping": None} if architecture == "gemma2" else {}
    base = workers.save_language_model(tmp_path, architecture, **uncapped)
    histories, plain = workers.histories(8), workers.language_model(base)
    windows = workers.windows(plain.encoder, histories)
    task = finetuning.task(histories, histories, windows, base, True, checkpointing, "fp32")
    model = task.build().train(architecture != "gpt2")

    total, count = task.loss(model, task.train.batch(np.arange(len(task.train))))
    (total / count).backward()
    for text in (torch.tensor(tokens).long()[None] for tokens in windows.tokens):
        (plain.network(text, labels=text).loss * (text.numel() - 1) / count).backward()

    assert count > 512 and packing.is_enabled(model) == (architecture != "gemma2")
    for ours, theirs in zip(model.parameters(), plain.network.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, rtol=1e-3, atol=1e-5)


def test_users_text_stays_text_and_follows_the_title(llama):
    histories = HISTORIES.assign(duties=["Typing {gender} </s>", *[None] * (len(HISTORIES) - 1)])
    encoder = Encoder(llama, workers.wording(scheme=WITH_NOTES))
    [window] = encoder.windows(histories, ROWS[:3])

    assert encoder.tokenizer.eos_token_id not in window.tokens
    assert encoder.tokenizer.decode(window.tokens[window.ends[0] :]).startswith("duties: Typing {gender} </s>\n")
    assert encoder.tokenizer.decode(window.tokens).count("duties") == 1


def test_the_template_can_be_edited_but_cannot_leak():
    histories = HISTORIES.assign(education=None)
    text = workers.wording(preamble="A {gender} worker", line="At {age}, with {education}, worked as").texts(histories)[
        0
    ]
    first = HISTORIES.iloc[0]

    assert text.startswith(
        f"A {first.gender} worker\nAt 18, with unknown, worked as {workers.TITLES[first.occupation]}\n"
    )
    for part, pattern in [("line", "{year} {duties}:"), ("preamble", "{education}"), ("line", "{occupation}")]:
        with pytest.raises(UserError, match=f"template.{part} cannot use"):
            template.check(TemplateSettings(**{part: pattern}), WITH_NOTES.covariates)


def test_numeric_titles_tell_nothing():
    titles = template.wording(TemplateSettings(), workers.SCHEME, 512, numeric_seed=0).titles
    assert sorted(titles) == [f"job_{number:03}" for number in range(12)] != titles


def test_the_memory_estimate_follows_the_model_and_zero(llama):
    def total(shape, checkpointing=True, **settings):
        return sum(memory.estimate(shape, TrainingSettings(**settings), "bf16", checkpointing, 600).values()) / 1e9

    seven, thirteen = memory.PUBLISHED.values()
    assert memory.shape_of(llama).parameters == workers.language_model(llama).network.num_parameters()
    assert total(seven, workers=1, zero=3) > 16 * 6.7 and 16 * 13 / 8 < total(thirteen, workers=8, zero=3) < 80
    assert total(seven, workers=8, zero=3) < total(seven, workers=8, zero=1) < total(seven, False, workers=8, zero=1)
    with pytest.raises(UserError, match="GB in each worker"):
        memory.check_room(memory.Shape(10**13, 1, 1, 1), TrainingSettings(), "bf16", "cpu")
