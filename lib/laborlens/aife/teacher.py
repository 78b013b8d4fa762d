"""Ask the teacher many questions, within the user's caps."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from upath import UPath

from laborlens.aife.endpoint import Endpoint, Reply
from laborlens.aife.rubric import Question
from laborlens.aife.settings import TeacherSettings
from laborlens.runtime.errors import UserError

# If none of the first replies is usable, the rest are not worth paying for.
_TRIAL = 20
# So many refusals in a row are about the endpoint, such as an expired key, and not about the postings.
_REFUSALS_IN_A_ROW = 10
_CHARACTERS_PER_TOKEN = 4
_TYPICAL_REPLY_TOKENS = 100


@dataclass
class Answers:
    # One for each message asked, in order. None where the reply is unusable.
    values: list[Any] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    # What these replies cost, whether now or in an earlier run.
    usd: float = 0.0
    # How long they took, added up as if asked one by one.
    seconds: float = 0.0
    reused: int = 0
    # Where the first reply was unusable.
    unusable: list[int] = field(default_factory=list)
    refusals_in_a_row: int = 0


def ask_all(
    question: Question,
    messages: Sequence[str],
    settings: TeacherSettings,
    replies: UPath,
    show: Callable[[str], None],
    spent: float = 0.0,
) -> Answers:
    """Ask each, and once more where the reply is unusable, within `max_usd`, of which `spent` is gone."""
    budget = settings.max_usd - spent if settings.max_usd else float("inf")
    answers = _ask_each(Endpoint(settings, question, replies), messages, budget, show, min(_TRIAL, len(messages)))
    if places := answers.unusable:
        endpoint = Endpoint(settings, question, replies, is_second_try=True)
        again = _ask_each(endpoint, [messages[place] for place in places], budget - answers.usd, show, trial=0)
        for place, value in zip(places, again.values, strict=False):
            answers.values[place] = value
            answers.dropped["unusable reply"] -= value is not None
        answers.usd += again.usd
        answers.seconds += again.seconds
    return answers


def _ask_each(
    endpoint: Endpoint, messages: Sequence[str], budget: float, show: Callable[[str], None], trial: int
) -> Answers:
    """In order. A request is sent only if the true cost of all before it, plus its own worst case, is within budget.

    So the cap holds, and the same messages are asked whatever the concurrency.
    """
    settings, answers = endpoint.settings, Answers()
    in_flight: deque[tuple[Future[Reply], float]] = deque()
    requests: dict[str, Future[Reply]] = {}
    billed: set[Future[Reply]] = set()

    def fits(worst: float) -> bool:
        return answers.usd + sum(reserved for _, reserved in in_flight) + worst <= budget

    def collect() -> None:
        request = in_flight.popleft()[0]
        reply = request.result()
        if request not in billed:  # identical messages share one request
            billed.add(request)
            answers.usd += cost(settings, reply.input_tokens, reply.output_tokens)
        answers.seconds += reply.seconds
        _record(answers, reply, endpoint.question, trial)
        show(f"{len(answers.values):,} of {len(messages):,} replies")

    pool = ThreadPoolExecutor(settings.concurrency)
    try:
        for message in messages:
            worst = cost(settings, *endpoint.most_tokens(message))
            while in_flight and (len(in_flight) >= 2 * settings.concurrency or not fits(worst)):
                collect()
            if not fits(worst):
                break
            if message in requests:
                answers.reused += 1
            elif stored := endpoint.stored(message):
                requests[message] = Future()
                requests[message].set_result(stored)
                answers.reused += 1
            else:
                requests[message] = pool.submit(endpoint.ask, message)
            in_flight.append((requests[message], worst))
        while in_flight:
            collect()
    finally:
        # Requests that are under way are paid for, so wait until they are stored.
        pool.shutdown(cancel_futures=True)
        # Kept, they would stop every later run too, though the endpoint were mended.
        if _has_failed(answers, trial):
            for message in requests:
                endpoint.forget_if_unusable(message)
    answers.dropped["over teacher.max_usd"] = len(messages) - len(answers.values)
    return answers


def cost(settings: TeacherSettings, input_tokens: float, output_tokens: float) -> float:
    prices = settings.usd_per_million_input or 0.0, settings.usd_per_million_output or 0.0
    return (input_tokens * prices[0] + output_tokens * prices[1]) / 1e6


def quote(question: Question, characters: int, requests: int, settings: TeacherSettings) -> str:
    """A rough price for `requests` messages of `characters` in all."""
    tokens = (characters + requests * len(question.prompt)) / _CHARACTERS_PER_TOKEN
    line = f"about {tokens:,.0f} input tokens"
    if not settings.is_priced:
        return f"{line}; give teacher.usd_per_million_input and _output for a price"
    line += f", about ${cost(settings, tokens, requests * _TYPICAL_REPLY_TOKENS):,.2f}"
    return f"{line} (capped at ${settings.max_usd:,.2f})" if settings.max_usd else line


def _has_failed(answers: Answers, trial: int) -> bool:
    return answers.dropped.total() == len(answers.values) == trial > 0


def _record(answers: Answers, reply: Reply, question: Question, trial: int) -> None:
    value = question.parse(reply.text)
    if value is None and not reply.refusal:
        answers.unusable.append(len(answers.values))
    answers.values.append(value)
    if value is None:
        answers.dropped["refused by the endpoint" if reply.refusal else "unusable reply"] += 1
    answers.refusals_in_a_row = answers.refusals_in_a_row + 1 if reply.refusal else 0
    if answers.refusals_in_a_row == _REFUSALS_IN_A_ROW:
        raise UserError(f"The teacher keeps refusing ({reply.refusal}). Mend that and run again: its replies are kept.")
    if _has_failed(answers, trial):
        last = reply.refusal or reply.text[:120]
        raise UserError(
            f"None of the teacher's first {trial} replies is usable. The last was {last!r}. "
            "Choose a model with structured output, or raise teacher.max_tokens."
        )
