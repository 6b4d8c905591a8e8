"""A conversation about the user's tables and run: answers in words, and analyses as cells."""

from collections.abc import MutableMapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..llm.client import Client
from ..llm.columns import LEGENDS
from ..llm.failures import BadReply
from ..llm.privacy import Privacy
from ..llm.prompt import Prompt, clipped, leading
from ..llm.provenance.aggregates import Origin
from ..llm.replies import code_blocks, prose
from ..planners.knowledge.folder import Knowledge
from ..planners.written.briefing import Briefing, team_notes
from ..planners.written.writer import REPAIRS, libraries
from ..plans.fingerprint import digest, fingerprint
from ..record.snapshot import Snapshot
from ..run.evaluator import Evaluator
from ..run.measuring import acting
from ..run.snapshots import take_snapshot
from ..runtime.errors import DSAgentError
from ..settings import Options
from .analysis import Analysis, Show
from .answers import Answer, Answers, Recorded, without_made
from .variables import Variables

MOST_STEPS = 8
TURN_TOKENS = 350
NO_ANSWER = "The language model came to no conclusion. The steps above are all that ran."
RUN_CHANGED = "The run has changed since. Ask again for a new answer."
PRINTS_CHANGED = "The earlier steps now give other results, so the question was asked anew."


@dataclass(frozen=True)
class Asker:
    """Whoever asks: a notebook's cell, or a call of `run.ask`."""

    namespace: MutableMapping[str, Any]  # good steps leave their variables here
    turns: list[Answer]  # so far in this kernel. After a restart, replaying restores them
    show: Show | None = None  # without it, code is handed back unrun
    cell: str | None = None  # what tells the asking cell from others, where anything does


class Conversation:
    """One question's turn."""

    def __init__(
        self, question: str, asker: Asker, client: Client, snapshot: Snapshot | None = None
    ) -> None:
        options = client.options
        if not (question := question.strip()):
            raise DSAgentError("There is no question. In a cell, write it below the magic.")
        if asker.show and options.review:
            raise DSAgentError("--review runs nothing model-written. Leave out --run or --review.")
        self.question, self.asker, self.client, self.snapshot = question, asker, client, snapshot
        of_run = snapshot.options.knowledge if snapshot else None
        self.knowledge = Knowledge(options.knowledge or of_run)
        ignored = (*options.ignore, *(snapshot.task.ignore if snapshot else ()))
        self.variables = Variables(asker.namespace, options.share, ignored)
        self.record = list(Briefing(snapshot, options.share).record(question)) if snapshot else []
        questions = [turn.question for turn in asker.turns]
        # A question's first asking in a kernel may be a Run All, which must call no model.
        self.is_first = question not in questions
        self.earlier = asker.turns[: None if self.is_first else questions.index(question)]
        self.own = [cell for turn in asker.turns for cell in turn.cells]

    def answer(self) -> Answer:
        answers = Answers(self.client.ledger, self._key())
        known = self._recall(answers)
        answer = self._replay(known, answers) if known else None
        if answer is None:
            answer, printed = self._analyse() if self.asker.show else (self._draft(), None)
            answer = replace(answer, remarks=(PRINTS_CHANGED,) * bool(known) + answer.remarks)
            if answer.text == NO_ANSWER:
                self.client.forget()
            else:
                answers.keep(self._recorded(answer, printed), self.asker.cell, known)
        self.knowledge.lend(self.asker.namespace, answer.cells)
        place = len(self.earlier)
        self.asker.turns[place : place + 1] = [answer]
        return answer

    def _key(self) -> str:
        before = [turn.question for turn in self.earlier[-1:]]
        tables = fingerprint(list(self.variables.frames.values())[:1])
        model, share = self.client.endpoint.model, self.variables.share
        settings = model, share, bool(self.asker.show), bool(self.snapshot)
        return digest(self.question, before, tables, settings)

    def _recorded(self, answer: Answer | Recorded, printed: str | None) -> Recorded:
        variables = without_made(self.variables.hashes, [*self.own, *answer.cells])
        return Recorded(answer.text, answer.cells, digest(self.record), variables, printed)

    def _recall(self, answers: Answers) -> Recorded | None:
        variables = without_made(self.variables.hashes, self.own)
        found = [each for each in answers.all if each.holds_for(digest(self.record), variables)]
        if self.is_first:
            given = filter(self._was_given_here, answers.all)
            found += [each for each in given if each.suits(self.question, variables)]
        if not found and (first_format := answers.first_format()):
            state, old = first_format
            tables = without_made(self.variables.frames, [*self.own, *old.cells])
            is_same = state == digest(self.record, fingerprint(tables))
            if is_same or (self.is_first and self.snapshot and self._was_given_here(old)):
                return replace(self._recorded(old, None), askers=(self.asker.cell,))
        return next(iter(found), None)

    def _was_given_here(self, recorded: Recorded) -> bool:
        """Whether it was this run, and not another in the same folder, that got this answer."""
        notes = [n for n in self.snapshot.notes if n["kind"] == "answer"] if self.snapshot else None
        given = self.question, recorded.text
        return notes is None or any((n["question"], n["answer"]) == given for n in notes)

    def _replay(self, known: Recorded, answers: Answers) -> Answer | None:
        """The recorded answer, unless its steps no longer print what it explains."""
        remarks = (RUN_CHANGED,) * (known.record != digest(self.record))
        has_cells = self.is_first and self.asker.cell in known.askers
        answer = Answer(self.question, known.text, known.cells, (), True, remarks, has_cells)
        renewed = known
        if self.asker.show:
            analysis = self._analysis()
            steps = [analysis.run(cell) for cell in known.cells]
            if known.printed not in (None, analysis.printed) or not all(s.is_good for s in steps):
                return None
            self.asker.namespace.update(analysis.made)
            images = tuple(image for step in steps for image in step.images)
            answer = replace(answer, images=images, summaries=analysis.summaries)
            renewed = replace(known, printed=analysis.printed)
        answers.keep(renewed, self.asker.cell, instead_of=known)
        return answer

    def _draft(self) -> Answer:
        """Answer at once, with any code unrun."""
        steps: list[str] = []
        for _ in range(REPAIRS + 1):
            reply = self._reply(steps)
            cells = self._cells(reply)
            if (objection := self._objection(cells, [])) is None:
                return Answer(self.question, prose(reply), tuple(cells))
            steps.append(f"{''.join(cells)}It was refused: {objection}")
        self.client.forget()
        raise BadReply(f"The language model's code was not inserted: {objection}")

    def _analyse(self) -> tuple[Answer, str]:
        """Write each step from the results so far, and a failed one again."""
        analysis = self._analysis()
        kept: list[str] = []
        images: list[bytes] = []
        steps: list[str] = []
        while True:
            last = len(steps) - len(kept) > REPAIRS or len(steps) >= MOST_STEPS
            reply = self._reply(steps, step=len(steps) + 1, last=last)
            if last or not (cells := self._cells(reply)):
                break
            if objection := self._objection(cells[:1], kept):
                report = f"It was refused: {objection}"
            else:
                step = analysis.run(cells[0])
                report, images = step.report, [*images, *step.images]
                kept += cells[:1] * step.is_good
            steps.append(f"Step {len(steps) + 1}:\n{cells[0]}{report}")
        self.asker.namespace.update(analysis.made)
        answer = Answer(self.question, prose(reply) or NO_ANSWER, tuple(kept), tuple(images))
        remarks = tuple(analysis.remarks)
        return replace(answer, remarks=remarks, summaries=analysis.summaries), analysis.printed

    def _analysis(self) -> Analysis:
        assert self.asker.show is not None
        variables = dict(self.knowledge.over(self.variables.all))
        users = without_made(dict.fromkeys(self.variables.users), self.own)
        return Analysis(variables, users, self._summaries, self._privacy, self.asker.show)

    @cached_property
    def _summaries(self) -> dict[str, Origin]:
        """The variables that still hold what earlier steps summed up."""
        return {
            name: origin
            for turn in self.asker.turns
            for name, (value, origin) in turn.summaries.items()
            if name in self.variables.all and fingerprint(self.variables.all[name]) == value
        }

    @cached_property
    def _privacy(self) -> Privacy:
        return self.variables.privacy(self._summaries)

    def _objection(self, cells: Sequence[str], kept: Sequence[str]) -> str | None:
        imports, helpers = self.client.options.allow_import, self.knowledge.helpers
        return self.variables.objection(cells, [*self.own, *kept], imports, helpers)

    def _cells(self, reply: str) -> list[str]:
        return [self.knowledge.credited(cell) for cell in code_blocks(reply)[:MOST_STEPS]]

    def _reply(self, steps: list[str], **values: Any) -> str:
        values["steps"] = clipped("\n\n".join(reversed(steps)))
        return self.client.ask(Prompt("ask", self._values | values))

    @cached_property
    def _values(self) -> dict[str, Any]:
        question, variables = self.question, self.variables
        memory = [f"User: {turn.question}\nYou: {turn}" for turn in reversed(self.earlier)]
        columns = [str(name) for frame in variables.frames.values() for name in frame.columns]
        return {
            "title": " ".join(question.split())[:60],
            "question": clipped(question),
            "step": 0,
            "record": leading(self.record),
            "knowledge": team_notes(self.knowledge, self._privacy, question, " ".join(columns)),
            "legend": LEGENDS[variables.share],
            "tables": variables.tables,
            "others": leading([f"`{name}`, {text}" for name, text in variables.others.items()]),
            "memory": leading([clipped(turn)(TURN_TOKENS) for turn in memory]),
            "libraries": libraries("matplotlib", *self.client.options.allow_import),
        }


def ask_run(evaluator: Evaluator, question: str, options: Options, asker: Asker) -> Answer:
    """Ask with the run's record at hand, and add the answer to that record."""
    with acting(evaluator):
        snapshot = take_snapshot(evaluator)
        client = evaluator.client(options)

        def inform(text: str) -> None:  # before the call, and not after the answer
            evaluator.outbox.inform(text)
            evaluator.outbox.deliver(evaluator.state)

        client.inform = inform
        answer = Conversation(question, asker, client, snapshot).answer()
    given = {(n["question"], n["answer"]) for n in snapshot.notes if n["kind"] == "answer"}
    if not answer.replayed or (answer.question, answer.text) not in given:
        evaluator.state.put_note({"kind": "answer", **answer.as_note()})
    return answer
