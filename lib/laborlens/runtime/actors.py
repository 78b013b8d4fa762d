"""Spread a stage's shards over Ray actors that each load a model once, and may keep it for the next stage."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

from laborlens.runtime import cluster, crashes, shards
from laborlens.runtime.errors import UserError
from laborlens.runtime.pool import Pool
from laborlens.runtime.workspace import Shard, Workspace

Model = TypeVar("Model")

# Idle actors, by the model that they hold.
_kept: dict[Hashable, list[Any]] = {}


def map_shards_on_pool(
    work: Workspace,
    names: Sequence[str],
    load: Callable[[], Model],
    compute: Callable[[Model, str], Shard],
    pool: Pool,
    model: Hashable = None,
    keep: bool = False,
) -> None:
    """Save `compute(load(), name)` for each unfinished shard.

    With `keep` the actors live on, and the next call takes them over if it names the same `model`.
    """
    todo = shards.pending(work, names)
    if not todo:
        return
    cluster.connect()
    inherited = _kept.pop(model, [])
    end_kept()
    dispatcher = _Dispatcher(pool, (work, load, compute), todo)
    try:
        dispatcher.start(inherited)
        while unfinished := dispatcher.unfinished():
            work.show(f"{len(names) - unfinished:,} of {len(names):,} shards")
            dispatcher.advance(end_idle=not keep)
        if keep:
            _kept[model] = dispatcher.hand_over()
    finally:
        _end(dispatcher.hand_over())


def end_kept() -> None:
    """Kept actors hold cores and GPUs, which any other work would wait for."""
    while _kept:
        _end(_kept.popitem()[1])


def _end(actors: Sequence[Any]) -> None:
    import ray

    for actor in actors:
        ray.kill(actor)


class _Worker:
    """Takes two shards at once, so that one is written while the model works on the other."""

    def __init__(self) -> None:
        self._model: Any = None
        self._model_in_use = threading.Lock()

    def begin(self, work: Workspace, load: Callable[[], Any], compute: Callable[[Any, str], Shard]) -> None:
        self._work = work
        self._load = load
        self._compute = compute

    def save(self, name: str) -> dict[str, str]:
        with ExitStack() as turn:
            # Taken first, so that a shard which only waits is not blamed for a crash.
            turn.enter_context(self._model_in_use)

            def compute() -> Shard:
                with turn:
                    if self._model is None:
                        self._model = self._load()
                    return self._compute(self._model, name)

            return shards.attempt(self._work, name, compute)


class _Dispatcher:
    """Hands shards to the actors that are up, and replaces those that die."""

    def __init__(self, pool: Pool, task: tuple[Any, ...], names: Sequence[str]) -> None:
        import ray

        is_gpu = pool.device == "gpu"
        role = cluster.role("scoring") if is_gpu else {}
        needs = {"num_cpus": 1, "num_gpus": int(is_gpu), "resources": role}
        # Naming the strategy keeps them out of the placement group of a sweep's trial, which holds nothing.
        self._worker = ray.remote(**needs, max_concurrency=2, scheduling_strategy="DEFAULT")(_Worker)
        self._size = min(pool.size(), len(names))
        self._task = [ray.put(part) for part in task]
        self._waiting = deque(names)
        # The shards that each actor has, or None until it is up.
        self._held: dict[Any, list[str] | None] = {}
        # Each call under way, with its actor and any shard.
        self._calls: dict[Any, tuple[Any, str | None]] = {}
        self._failed_starts = 0

    def start(self, inherited: Sequence[Any] = ()) -> None:
        """All are asked for at once, so the autoscaler sees the demand. Each starts work when its node is there."""
        missing = min(self._size, self.unfinished()) - len(self._held) - len(inherited)
        for actor in [*inherited, *(self._worker.remote() for _ in range(missing))]:
            self._held[actor] = None
            self._calls[actor.begin.remote(*self._task)] = (actor, None)

    def unfinished(self) -> int:
        return len(self._waiting) + sum(len(held or ()) for held in self._held.values())

    def advance(self, end_idle: bool) -> None:
        """Waits for one call to end."""
        import ray

        [call], _ = ray.wait(list(self._calls))
        actor, name = self._calls.pop(call)
        try:
            outcome = ray.get(call)
        except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError) as error:
            self._replace(actor, error)
        else:
            if name and outcome["error"]:
                raise UserError(outcome["error"])
            self._held[actor] = [other for other in self._held[actor] or () if other != name]
        self._deal()
        if not self._waiting:
            for other, held in list(self._held.items()):
                if held is None or (end_idle and not held):
                    self._drop(other)

    def hand_over(self) -> list[Any]:
        actors = list(self._held)
        self._held.clear()
        return actors

    def _deal(self) -> None:
        # The last shards are not queued behind others, where they would leave an actor idle.
        for in_hand, least_waiting in ((0, 1), (1, self._size)):
            for actor, held in self._held.items():
                if held is not None and len(held) == in_hand and len(self._waiting) >= least_waiting:
                    held.append(self._waiting.popleft())
                    self._calls[actor.save.remote(held[-1])] = (actor, held[-1])

    def _replace(self, actor: Any, error: Exception) -> None:
        """A shard that keeps killing its actors is stopped by its own trail of crashes."""
        self._failed_starts = self._failed_starts + 1 if self._held[actor] is None else 0
        if self._failed_starts > crashes.MOST_CRASHES * self._size:
            raise error
        self._waiting.extendleft(reversed(self._held[actor] or ()))
        self._drop(actor)
        self.start()

    def _drop(self, actor: Any) -> None:
        del self._held[actor]
        self._calls = {call: made for call, made in self._calls.items() if made[0] is not actor}
        _end([actor])
