"""A conversation about the user's tables and run: answers in words, and analyses as cells."""

import base64
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import ModuleType
from typing import Any, Protocol

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..llm.client import Client
from ..llm.columns import LEGENDS, describe, example_rows
from ..llm.failures import BadReply
from ..llm.privacy import Privacy
from ..llm.prompt import Elastic, Prompt, clipped, leading
from ..llm.replies import code_blocks, prose
from ..planners.knowledge.folder import Knowledge
from ..planners.written.briefing import Briefing, team_notes
from ..planners.written.writer import REPAIRS, libraries
from ..plans.fingerprint import digest, fingerprint
from ..plans.guard import CHART_IMPORTS, bound_names, changed_variables, violations
from ..record.snapshot import Snapshot
from ..run.evaluator import Evaluator
from ..run.snapshots import take_snapshot
from ..runtime.errors import DSAgentError
from ..settings import Options

MOST_STEPS = 8
TABLES_SHOWN = 5
TURN_TOKENS = 350
NO_ANSWER = "The language model came to no conclusion. The steps above are all that ran."


class Outcome(Protocol):
    """What came of running one cell."""

    @property
    def output(self) -> str: ...
    @property
    def error(self) -> str | None: ...
    @property
    def images(self) -> tuple[bytes, ...]: ...


@dataclass(frozen=True)
class Answer:
    question: str
    text: str
    cells: tuple[str, ...] = ()  # analysis code, one step each
    images: tuple[bytes, ...] = field(default=(), repr=False)
    replayed: bool = False  # given before, so no model was called

    def __str__(self) -> str:
        return "\n\n".join([self.text, *self.cells]).strip()

    def as_note(self) -> dict[str, Any]:
        images = [base64.b64encode(image).decode() for image in self.images]
        code = "\n".join(self.cells)
        return {"question": self.question, "answer": self.text, "code": code, "images": images}


# Each conversation's turns in this kernel. After a restart, replaying the cells restores them.
_TURNS: dict[object, list[Answer]] = defaultdict(list)


class Conversation:
    """`name` says whose memory this is. Without `execute`, code is handed back unrun."""

    def __init__(
        self,
        name: object,
        client: Client,
        namespace: Mapping[str, Any],
        snapshot: Snapshot | None = None,
        execute: Callable[[str], Outcome] | None = None,
    ) -> None:
        if execute and client.options.review:
            raise DSAgentError("--review runs nothing model-written. Leave out --run or --review.")
        self.client, self.namespace, self.execute = client, dict(namespace), execute
        self.share, self.turns = client.options.share, _TURNS[name]
        self.briefing = snapshot and Briefing(snapshot, self.share)
        self.knowledge = Knowledge(
            client.options.knowledge or (snapshot.options.knowledge if snapshot else None)
        )
        self.ignored = (*client.options.ignore, *(snapshot.task.ignore if snapshot else ()))
        public = {name: value for name, value in self.namespace.items() if name[:1] != "_"}
        frames = {n: v for n, v in public.items() if isinstance(v, pd.DataFrame)}
        self.frames = dict(sorted(frames.items(), key=lambda item: -item[1].size))
        self.others = {n: text for n, v in public.items() if (text := _described(v))}
        series = [value.to_frame() for value in public.values() if isinstance(value, pd.Series)]
        self.privacy = Privacy([*self.frames.values(), *series], self.share, self.ignored)

    def ask(self, question: str) -> Answer:
        if not (question := question.strip()):
            raise DSAgentError("There is no question. Write it below `%%dsagent ask`.")
        earlier = [turn for turn in self.turns if turn.question != question]
        key = self._key(question, earlier)
        then, known = self.client.ledger.recall(key) or (None, None)
        # A question's first asking in a kernel is a Run All, which must call no model.
        if known and (
            len(earlier) == len(self.turns) or then == self._state(question, known["cells"])
        ):
            if self.execute:
                for cell in known["cells"]:
                    self.execute(cell)
            answer = Answer(**known, replayed=True)
        else:
            own = [cell for turn in earlier for cell in turn.cells]
            respond = self._analyse if self.execute else self._draft
            answer = respond(question, self._values(question, earlier), own)
            kept = {"question": question, "text": answer.text, "cells": answer.cells}
            self.client.ledger.remember(key, (self._state(question, answer.cells), kept))
        self.turns[:] = [*earlier, answer]
        return answer

    def _key(self, question: str, earlier: list[Answer]) -> str:
        before = [turn.question for turn in earlier[-1:]]
        tables = fingerprint(list(self.frames.values())[:1])
        settings = self.client.endpoint.model, self.share, bool(self.execute), bool(self.briefing)
        return digest(question, before, tables, settings)

    def _state(self, question: str, cells: Sequence[str]) -> str:
        """All that an answer rests on: the record, and the tables that no answer has made."""
        own = [*cells, *(cell for turn in self.turns for cell in turn.cells)]
        made = {name for cell in own for name in bound_names(cell)}
        tables = {name: frame for name, frame in self.frames.items() if name not in made}
        return digest(self._record(question), fingerprint(tables))

    def _draft(self, question: str, values: dict[str, Any], own: list[str]) -> Answer:
        """Answer at once, with any code unrun."""
        steps: list[str] = []
        for _ in range(REPAIRS + 1):
            reply = self._reply(values, steps)
            cells = self._cells(reply)
            if (objection := self._objection(cells, own)) is None:
                return Answer(question, prose(reply), tuple(cells))
            steps.append(f"{''.join(cells)}It was refused: {objection}")
        raise BadReply(f"The language model's code was not inserted: {objection}")

    def _analyse(self, question: str, values: dict[str, Any], own: list[str]) -> Answer:
        """Write each step from the results so far, and a failed one again."""
        assert self.execute is not None
        kept: list[str] = []
        images: list[bytes] = []
        steps: list[str] = []
        while True:
            last = len(steps) - len(kept) > REPAIRS or len(steps) >= MOST_STEPS
            reply = self._reply(values | {"step": len(steps) + 1, "last": last}, steps)
            if last or not (cells := self._cells(reply)):
                return Answer(question, prose(reply) or NO_ANSWER, tuple(kept), tuple(images))
            if objection := self._objection(cells[:1], own + kept):
                result = f"It was refused: {objection}"
            elif (outcome := self.execute(cells[0])).error:
                result = f"It failed: {self.privacy.error(outcome.error, cells[0])}"
            else:
                result = self._result(outcome)
                kept.append(cells[0])
                images += outcome.images
            steps.append(f"Step {len(steps) + 1}:\n{cells[0]}{result}")

    def _cells(self, reply: str) -> list[str]:
        return [self.knowledge.credited(cell) for cell in code_blocks(reply)[:MOST_STEPS]]

    def _reply(self, values: dict[str, Any], steps: list[str]) -> str:
        latest_first = clipped("\n\n".join(reversed(steps)))
        return self.client.ask(Prompt("ask", values | {"steps": latest_first}))

    def _objection(self, cells: list[str], own: list[str]) -> str | None:
        """Why these cells may not run, one after another, after the conversation's `own`."""
        imports = {*CHART_IMPORTS, *self.client.options.allow_import}
        users = {n for n, v in self.namespace.items() if n[:1] != "_" and not _is_imported(v)}
        imported = {
            name
            for name, value in self.namespace.items()
            if isinstance(value, ModuleType) and not violations(f"import {value.__name__}", imports)
        }
        given = {*self.frames, *self.others, *self.knowledge.helpers, *imported, "display"}
        for cell in cells:
            made = {name for earlier in own for name in bound_names(earlier)}
            if found := violations(cell, imports, given | made):
                return "; ".join(found[:5])
            if changed := changed_variables(cell, users - made):
                return f"it changes the user's {', '.join(changed)}; use new names"
            own = [*own, cell]
        return None

    def _result(self, outcome: Outcome) -> str:
        drawn = f"\nIt drew {len(outcome.images)} chart(s)." if outcome.images else ""
        return f"It printed:\n{self.privacy.output(outcome.output) or '(nothing)'}{drawn}"

    def _values(self, question: str, earlier: list[Answer]) -> dict[str, Any]:
        memory = [f"User: {turn.question}\nYou: {turn}" for turn in reversed(earlier)]
        columns = [str(name) for frame in self.frames.values() for name in frame.columns]
        return {
            "title": " ".join(question.split())[:60],
            "question": clipped(question),
            "step": 0,
            "record": leading(self._record(question)),
            "knowledge": team_notes(self.knowledge, self.privacy, question, " ".join(columns)),
            "legend": LEGENDS[self.share],
            "tables": self._tables,
            "others": leading([f"`{name}`, {text}" for name, text in self.others.items()]),
            "memory": leading([clipped(turn)(TURN_TOKENS) for turn in memory]),
            "libraries": libraries("matplotlib", *self.client.options.allow_import),
        }

    def _record(self, question: str) -> list[str]:
        return list(self.briefing.record(question)) if self.briefing else []

    def _tables(self, tokens: int) -> str:
        """The largest table gets half of the room, the next half of what is left, and so on."""
        parts = self._table_parts
        return "\n".join(
            part(tokens >> min(number, len(parts) - 1)) for number, part in enumerate(parts, 1)
        )

    @cached_property
    def _table_parts(self) -> list[Elastic]:
        return [self._table(*item) for item in list(self.frames.items())[:TABLES_SHOWN]]

    def _table(self, name: str, frame: pd.DataFrame) -> Elastic:
        frame = frame.loc[:, ~frame.columns.duplicated() & ~frame.columns.isin(self.ignored)]
        columns, rows = describe(frame, self.share), example_rows(frame, self.share)

        def parts(tokens: int) -> Iterator[str]:
            yield f"`{name}`, a DataFrame of {len(frame):,} rows:"
            yield (examples := rows(tokens // 3))
            yield columns(tokens * 2 // 3 if examples else tokens)

        return lambda tokens: "\n".join(filter(None, parts(tokens)))


def ask_run(
    evaluator: Evaluator,
    question: str,
    options: Options,
    namespace: Mapping[str, Any],
    execute: Callable[[str], Outcome] | None = None,
) -> Answer:
    """Ask with the run's record at hand, and add the answer to that record."""
    with evaluator.working():
        state, snapshot = evaluator.state, take_snapshot(evaluator)
        client = evaluator.client(options)
        answer = Conversation(state.id, client, namespace, snapshot, execute).ask(question)
    if not answer.replayed:
        state.put_note({"kind": "answer", **answer.as_note()})
    return answer


def _described(value: object) -> str | None:
    """Name what analysis may use besides tables. A string could be a secret, so none is offered."""
    if isinstance(value, pd.Series):
        return f"a Series of {len(value):,} values"
    if isinstance(value, np.ndarray):
        return f"an array of shape {value.shape}"
    if isinstance(value, BaseEstimator):
        return "a scikit-learn estimator. Its scores on its own training rows flatter it"
    return None


def _is_imported(value: object) -> bool:
    """Whether a cell could import this again with no loss to the user."""
    is_library_code = callable(value) and getattr(value, "__module__", "__main__") != "__main__"
    return isinstance(value, ModuleType) or (is_library_code and hasattr(value, "__name__"))
