"""A notebook as the commands see it: its runs, and the cells that define them."""

import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ...outputs.cells.blocks import Block, Head, body_of, exactly, split_sections
from ...plans.plan import NAME, stage_of
from ...record.events import Event
from ...run.reconcile import Cells, is_coded_since
from ...runtime.errors import DSAgentError, listed, suggest
from ...settings import STAGES
from ..context import Context, Executed
from ..table import NOTEBOOK, commands_in

if TYPE_CHECKING:
    from ...api import Run
    from ...assistant.answers import Answer


@dataclass(frozen=True)
class LiveCell:
    """A cell that starts with the magic, as it stands in the notebook, run or not."""

    id: str
    source: str
    edited: bool  # or typed by the user
    origin: str | None  # the key of the request that it answers
    author: str | None = None  # of the plan, when the cell was written

    @property
    def head(self) -> Head:
        return Head.of(self.source)

    @property
    def body(self) -> str:
        return body_of(self.source)


class CellContext(Context):
    """Reads and writes cells. What they mean for a run is for `Run.follow` to decide."""

    place = NOTEBOOK
    live_cells: tuple[LiveCell, ...] | None = None
    """None without the extension."""
    cell_id: str | None = None
    running_code = ""
    is_rerun = False
    """Whether the running cell is also the one that the kernel ran before."""

    def __init__(self) -> None:
        self.runs: dict[str, Run] = {}
        self.turns: list[Answer] = []  # of the conversation outside any run
        self._bound_by: dict[str, str] = {}

    @abstractmethod
    def write(self, blocks: Sequence[Block], *, prune: bool = False, above: bool = False) -> None:
        """Rewrite the cells that exist and are unedited, and insert the others below this one.

        `prune` deletes the run's other unedited plan cells. `above` keeps new cells above the
        picker and the ensemble, so that Run All reaches them in time.
        """

    @abstractmethod
    def replace_cell(self, blocks: Sequence[Block]) -> None:
        """Insert cells that the running line asked for, so that Run All does not double them."""

    @abstractmethod
    def show_picker(self) -> None: ...

    @abstractmethod
    def measuring(self) -> AbstractContextManager[list[Event]]:
        """Collect the run's events until the block ends, and explain any long wait."""

    @abstractmethod
    def waiting(self, text: str) -> AbstractContextManager[None]:
        """Say what is awaited, until the block ends."""

    @abstractmethod
    def execute(self, source: str, step: Callable[[], object]) -> Executed:
        """Call `step`, which runs this source, and show what it prints, draws and returns."""

    @property
    def has_extension(self) -> bool:
        return self.live_cells is not None

    @property
    def has_run(self) -> bool:
        return self.run_name in self.runs

    @property
    def run_as_left(self) -> "Run":
        """The chosen run, without the edits that were made since it last followed the cells."""
        if not self.has_run:
            raise DSAgentError(self._no_run())
        return self.runs[self.run_name]

    @property
    def run(self) -> "Run":
        self.run_as_left.follow(self.read_cells())
        return self.run_as_left

    def look(self) -> str | None:
        """Follow the cells for a mere look, and return the fault of a task cell that has one."""
        run, cells = self.run_as_left, self.read_cells()
        try:
            run.follow(cells)
        except DSAgentError as error:
            run.follow(replace(cells, task=None))
            return f"The task cell needs mending. {error}"
        return None

    def read_cells(self) -> Cells:
        tasks, plans = self.cells("task"), self.plan_texts()
        # Of several ensemble cells, the last one run counts.
        ensembles = [cell.body for cell in self.cells("ensemble") if cell.body.strip()]
        return Cells(
            tasks[0].body if len(tasks) == 1 and tasks[0].body.strip() else None,
            plans,
            ensembles[0] if len(ensembles) == 1 else None,
            # With none of its cells, a notebook has yet to be given them.
            is_whole=bool(tasks or plans or ensembles),
            authors={c.head.subject: c.author for c in self.cells("plan") if not c.edited},
        )

    def head(self, kind: str, subject: str = "") -> Head:
        return Head(kind, subject, self.run_name)

    def cells(self, kind: str, subject: str = "") -> list[LiveCell]:
        pattern = re.compile(self.head(kind, subject).pattern)
        return [cell for cell in self.live_cells or () if pattern.search(cell.source)]

    def first_cells(self) -> list[LiveCell]:
        """The cells that start this run."""
        others = {*commands_in(NOTEBOOK), "help", "--help", "-h", "--more"}
        mine = (cell for cell in self.live_cells or () if cell.head.run == self.run_name)
        return [c for c in mine if c.head.kind not in others and (c.head.kind or c.body.strip())]

    def plan_texts(self) -> dict[str, list[str]]:
        """Each plan that has a cell or a section, with its text, or its texts if they differ."""
        sections = [part for cell in self.cells("cells") for part in split_sections(cell.body)[1]]
        texts: dict[str, list[str]] = {}
        for source in (*(cell.source for cell in self.cells("plan")), *sections):
            head, body = Head.of(source), body_of(source)
            # A bad name is reported when its own cell is run.
            is_valid = NAME.fullmatch(head.subject) and stage_of(head.subject) in STAGES
            if is_valid and body.strip() not in map(str.strip, texts.setdefault(head.subject, [])):
                texts[head.subject].append(body)
        return texts

    def line(self, *words: str) -> str:
        """Spell a line magic for this run."""
        return " ".join(("%dsagent", *words, *(("--name", self.run_name) * bool(self.run_name))))

    def insert(self, sources: Sequence[str]) -> None:
        self.write([Block(source, exactly(source)) for source in sources])

    def insert_plans(self, names: Sequence[str], *, reveal: bool = True) -> None:
        """Revealing a cell also selects it, so that Shift+Enter goes on from there."""
        blocks = self.missing_blocks(names)
        self.write(blocks if reveal else [replace(b, reveal=False) for b in blocks], above=True)

    def missing_blocks(self, names: Sequence[str]) -> list[Block]:
        """Cells for those of these plans that have none, each below the others of its stage."""
        plans, present = self.run_as_left.plans, self.plan_texts()
        blocks = []
        for name in sorted((name for name in names if name not in present), key=_place):
            blocks += self.landmark(name)
            head, plan = self.head("plan", name), plans[name]
            blocks.append(head.block(plan.source, reveal=True, author=plan.author))
        return blocks

    def landmark(self, name: str) -> list[Block]:
        earlier = [other for other in self.plan_texts() if _place(other) <= _place(name)]
        return [Block(None, self.head("plan", other).pattern) for other in earlier[-1:]]

    def write_back(self) -> None:
        """Carry what measuring changed, such as a round count, into the unedited cells."""
        state = self.run_as_left.state
        texts = {self.head("plan", name): plan.source for name, plan in state.plans.items()}
        texts[self.head("task")] = state.task_cell
        authors = {name: plan.author for name, plan in state.plans.items()}
        self.write(
            [
                head.block(text, replaces=cell.source, author=authors.get(head.subject))
                for head, text in texts.items()
                for cell in self.cells(head.kind, head.subject)
                if cell.body.strip() != text.strip()
                if not cell.edited or is_coded_since(state, head.subject, cell.body)
            ]
        )

    def bind(self, name: str, value: Any) -> str | None:
        """Set a variable, and return what the user must be told about its old value."""
        old, owner = self.namespace.get(name), self._bound_by.get(name, self.run_name)
        self.namespace[name], self._bound_by[name] = value, self.run_name
        if old is not None and type(old) is not type(value):
            spare = f"previous_{name}"
            while spare in self.namespace:
                spare += "_"
            self.namespace[spare] = old
            return f"You had a variable called `{name}`. Its value is now in `{spare}`."
        if old is not None and owner != self.run_name:
            return f"`{name}` belonged to {describe(owner)}, and now to {describe(self.run_name)}."
        return None

    def _no_run(self) -> str:
        if first := self.first_cells():
            line = first[0].source.lstrip().partition("\n")[0]
            return (
                f"This kernel has no run yet. Run the cell that starts `{line}` first, with the "
                "cells above it. It reuses what was measured."
            )
        if self.runs and not self.run_name:
            return f"Say which run is meant: add --name with one of {listed(self.runs)}."
        if named := [name for name in self.runs if name]:
            return f"There is no run called {self.run_name!r}. {suggest(self.run_name, named)}"
        flag = f" --name {self.run_name}" * bool(self.run_name)
        return (
            f"This kernel has no run yet. Run the `%%dsagent DATA --target COL{flag}` cell first, "
            "with the cells above it. It reuses what was measured."
        )


def _place(name: str) -> int:
    return STAGES.index(stage_of(name))


def describe(run_name: str) -> str:
    return f"the run {run_name}" if run_name else "the unnamed run"
