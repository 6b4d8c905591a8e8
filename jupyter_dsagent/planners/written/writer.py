"""The roles that write a plan: planner, coder and repairer, with the checks between them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd
import sklearn

from ...llm.client import Client
from ...llm.columns import SAMPLE_ROWS
from ...llm.failures import ModelError
from ...llm.prompt import Prompt, clipped
from ...plans.compiling import free_names, imported_modules
from ...plans.guard import bound_names, violations
from ...plans.libraries import load_error
from ...plans.literals import has_best
from ...plans.plan import Plan, PlanPath
from ...record.snapshot import Snapshot
from ..base import YARDSTICK, Probe, Proposal
from ..engines.planner import PACKAGE, runs_engine
from .briefing import Briefing
from .drafts import IDEAS, code_in, coded, defined_name, ideas_in, refused
from .families import outside_families

REPAIRS = 3
REVIEW = "Model-written plans are not run under --review. Read each cell, and run it to measure it."
ONE_TRIAL = """
import optuna
best = space(optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).ask())
"""
BOOSTERS = ("xgboost", "lightgbm", "catboost")
BASELINES = {"preprocess": "preprocess/base", "model": YARDSTICK}


class Writer:
    """Writes plans for paths of one snapshot. A plan is always checked on the path given."""

    def __init__(
        self,
        client: Client,
        snapshot: Snapshot,
        probe: Probe,
        repairs_left: dict[str, int] | None = None,
    ) -> None:
        self.repairs_left = {} if repairs_left is None else repairs_left
        self.drafts: dict[str, Plan] = {}  # plans on the path that the run does not have yet
        self.client, self.snapshot, self.probe = client, snapshot, probe
        self.options = client.options
        self.briefing = Briefing(snapshot, client.options.share)
        self._inputs: dict[PlanPath, pd.DataFrame] = {}

    def ideas(self, stage: str, path: PlanPath, count: int) -> list[Plan]:
        """Ask for up to `count` plans that would join this path."""
        values = self._values(Plan(f"{stage}/_next", ""), path) | {"count": count}
        reply = self.client.ask(Prompt("plan", values, IDEAS), self.probe.seconds_left)
        return ideas_in(reply, stage)[:count]

    def code(self, idea: Plan, path: PlanPath) -> Plan:
        """Write the code for a plan that has only a docstring."""
        reason = clipped(self.briefing.privacy.names(idea.reason))
        return coded(idea, self._write("code", idea, path, {"reason": reason}, idea.reason))

    def rewrite(
        self, role: str, new: Plan, path: PlanPath, old: Plan | None, **values: Any
    ) -> Plan:
        """Write `new` as a change to `old`, with a docstring of its own."""
        values |= {"source": self.briefing.source(old), "parent": old and old.name, "path": path}
        return coded(new, self._write(role, new, path, values), keep_reason=False)

    def validate(
        self, plan: Plan, path: PlanPath, failure: str | None = None, repairs: int = REPAIRS
    ) -> Proposal:
        """Check a plan and have it repaired. One that stays broken is proposed as a failure."""
        failure = failure or self._check(plan, path)
        attempts = 1
        while failure and attempts <= repairs:
            try:
                plan = self._repair(plan, path, failure, attempts)
            except ModelError as error:
                self.probe.notify(str(error))
                break
            failure = self._check(plan, path)
            attempts += 1
        self.probe.note("written", plan=plan.name, attempts=attempts, passed=failure is None)
        if failure and (cause := self._objection(plan)):
            plan = refused(plan, cause)
        if failure is None:
            plan = replace(plan, source=self.briefing.knowledge.credited(plan.source))
            self.repairs_left[plan.name] = repairs + 1 - attempts
        if failure is None and self.options.review:
            self.probe.notify(REVIEW)
            return Proposal((plan,), None)
        return Proposal((plan,), path, self._seconds(plan), failure=failure)

    def _check(self, plan: Plan, path: PlanPath) -> str | None:
        if cause := self._objection(plan):
            return cause
        if plan.stage == "tune" and not has_best(plan):
            plan = replace(plan, source=plan.source + ONE_TRIAL)
        drafts = [*self.drafts.values(), plan]
        return None if self.options.review else self.probe.dry_run(path, drafts)

    def _objection(self, plan: Plan) -> str | None:
        """Why this text may not run. A revision may use what the plan that it revises uses."""
        imports, names = set(self.options.allow_import), set(self.briefing.knowledge.helpers)
        if (parent := self.snapshot.plans.get(plan.parent or "")) and parent.author != "model":
            imports |= imported_modules(parent) - {PACKAGE}
            names |= set(free_names(parent.source))
        imports |= set(self._engine_import(plan))
        return objection(plan, self.snapshot, imports, names)

    def _engine_import(self, plan: Plan) -> list[str]:
        """Only the revision of an engine's cell may run an engine."""
        parent = self.snapshot.plans.get(plan.parent or "")
        return [f"{PACKAGE}.Engine"] if parent and runs_engine(parent) else []

    def _repair(self, plan: Plan, path: PlanPath, failure: str, attempt: int) -> Plan:
        privacy = self.briefing.privacy
        # The model wrote this text, so only what was withheld from it needs hiding again.
        shown = privacy.withhold(plan.source)
        error = clipped(privacy.error(failure, shown))
        values = {"source": clipped(shown), "error": error, "attempt": attempt}
        code = self._write("repair", plan, path, values, plan.source)
        return coded(plan, code) if code else plan

    def _write(
        self, role: str, plan: Plan, path: PlanPath, values: dict[str, Any], focus: str = ""
    ) -> str:
        prompt = Prompt(role, self._values(plan, path, focus) | values)
        reply = self.client.ask(prompt, self.probe.seconds_left)
        return self.briefing.privacy.restore(code_in(reply, plan.stage))

    def _values(self, plan: Plan, path: PlanPath, focus: str = "") -> dict[str, Any]:
        """What any prompt may say about a plan's place on a path."""
        briefing, model = self.briefing, path.of("model")[0]
        example = model if plan.stage == "tune" else BASELINES.get(plan.stage, "")
        imports = *self.options.allow_import, *self._engine_import(plan)
        return {
            **contract_values(self.snapshot, plan.stage, model, *imports),
            **briefing.context(),
            **briefing.columns(self._input(plan.name, path), focus),
            "knowledge": briefing.team_notes(plan.reason),
            "history": briefing.history(plan.stage),
            "baseline": briefing.source(self.snapshot.plans.get(example)),
            "name": plan.name,
            "alone": self.options.planner == "llm",
            "is_engine": bool(self._engine_import(plan)),
        }

    def _input(self, name: str, path: PlanPath) -> pd.DataFrame:
        """What a plan receives on a path. If it is not on it yet, it comes last in its stage."""
        placed = path.plus(name).steps.labels
        steps = PlanPath(placed[: placed.index(name)] if name in placed else placed)
        if steps not in self._inputs:
            is_known = steps.labels and all(step in self.snapshot.plans for step in steps.names)
            frame = self.probe.input(steps, SAMPLE_ROWS) if is_known else self.snapshot.table.X
            self._inputs[steps] = frame
        return self._inputs[steps]

    def _seconds(self, plan: Plan) -> float:
        yardstick = [r.seconds for r in self.snapshot.results if YARDSTICK in r.path] or [1.0]
        return min(yardstick) * (1 if plan.stage in ("preprocess", "features") else 3)


def objection(
    plan: Plan, snapshot: Snapshot, imports: Iterable[str], names: Iterable[str]
) -> str | None:
    """Why a model's text may not run. It may use these further `imports` and outside `names`."""
    found = violations(plan.source, imports, {"np", "pd", *names})
    wanted = defined_name(plan.stage)
    if not found and not {wanted, "look_up"} & bound_names(plan.source):
        found = [f"the reply held no Python that defines `{wanted}`"]
    if outside := outside_families(plan.source, snapshot.task.models):
        found.append(
            f"the task's `models` does not allow {', '.join(outside)}. Use an allowed family, or "
            "start the run again without `models`"
        )
    return f"{plan.name} was not run: {'; '.join(found[:5])}." if found else None


def contract_values(snapshot: Snapshot, stage: str, model: str, *imports: str) -> dict[str, Any]:
    """The values of `_contract.txt`, for a cell that is no engine's."""
    return {
        "kind": snapshot.task.task_kind,
        "stage": stage,
        "tuned": model,
        "estimator": "classifier" if snapshot.task.kind != "regression" else "regressor",
        "libraries": libraries(*imports),
        "is_engine": False,
        "source": "",
        "baseline": "",
    }


def libraries(*extra: str) -> str:
    """What code may import, with the versions of those whose interfaces have changed lately."""
    versions = [f"{module.__name__} {module.__version__}" for module in (pd, sklearn)]
    boosters = [name for name in BOOSTERS if load_error(name) is None]
    return ", ".join([*versions, "numpy", "scipy", *boosters, *extra])
