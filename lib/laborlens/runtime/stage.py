"""A stage is a name, a version, a function and that function's arguments."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from laborlens.runtime.hashing import digest
from laborlens.runtime.ledger import Ledger


@dataclass(frozen=True)
class Summary:
    """What a stage tells: a line for the terminal, its ledgers, and figures for later stages and users."""

    line: str
    ledgers: Sequence[Ledger] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    # These stand at the top level of results/JOB.json.
    findings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Resource:
    """Marks an argument that does not bear on the result, such as the device."""

    value: Any


@dataclass(frozen=True, eq=False)
class Stage:
    """Runs as `compute(workspace, **arguments)`, with each upstream Stage replaced by its Output.

    The function sees nothing but its arguments and all of them are fingerprinted, so it cannot depend on
    something that a rerun would overlook. Raise `version` whenever what it computes changes.
    """

    name: str
    version: int
    compute: Callable[..., Summary]
    arguments: Mapping[str, Any]
    # Of the cluster. A function is called only if the stage must run, so it may look at the hardware.
    needs: Mapping[str, float] | Callable[[], Mapping[str, float]] = field(default_factory=dict)
    # Says, for --dry-run, what the stage would spend. It gets None for an upstream that has not run.
    preview: Callable[..., str] | None = None
    # Whether a dry run computes it too, in a temporary folder, for the previews of later stages.
    is_rehearsed: bool = False
    # Called before any stage of the job runs, unless this one is finished. It may refuse the job.
    precondition: Callable[[], object] | None = None
    # Whether it uses the actors that the stage before it has kept. Before any other stage they are ended.
    inherits_actors: bool = False

    @cached_property
    def demands(self) -> Mapping[str, float]:
        return self.needs() if callable(self.needs) else self.needs

    @cached_property
    def recipe(self) -> dict[str, Any]:
        hashed = {name: value for name, value in self.arguments.items() if not isinstance(value, Resource)}
        return {"version": self.version, "arguments": _identity(hashed)}

    @cached_property
    def key(self) -> str:
        """The name of its folder."""
        return f"{self.name}-{digest(self.name, self.recipe, length=12)}"

    @property
    def upstream(self) -> list["Stage"]:
        """Stages among its arguments, alone or as the values of a dict."""
        groups = (value.values() if isinstance(value, dict) else [value] for value in self.arguments.values())
        return [value for group in groups for value in group if isinstance(value, Stage)]

    def identity(self) -> str:
        return self.key


def in_order(goals: Iterable[Stage]) -> list[Stage]:
    """These stages and all that they read, each once and after its own inputs."""
    found: dict[str, Stage] = {}

    def visit(stage: Stage) -> None:
        if stage.key not in found:
            for earlier in stage.upstream:
                visit(earlier)
            found[stage.key] = stage

    for goal in goals:
        visit(goal)
    return list(found.values())


def _identity(value: Any) -> Any:
    if hasattr(value, "identity"):
        return value.identity()
    if isinstance(value, Mapping):
        return {key: _identity(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_identity(item) for item in value]
    return value
