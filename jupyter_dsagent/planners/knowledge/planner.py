"""Try the team's plans and other packages' recipes, ahead of the built-in ones."""

import inspect
import re
from collections.abc import Iterator, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from ...plans.placement import place, tuned_model
from ...plans.plan import Plan, stage_of
from ...record.snapshot import Snapshot
from ...settings import STAGES
from ..base import YARDSTICK, Planner, Probe, Proposal
from ..recipes.rendering import Code, code, render
from ..written.families import outside_families
from .folder import Knowledge

PLUGIN_GROUP = "jupyter_dsagent.recipes"
TEMPLATE = Path(__file__).with_name("helper.jinja")


class KnowledgeFirst:
    """Proposes what is known to the team, then whatever another planner proposes."""

    allowance = 0.0

    def __init__(self, knowledge: Knowledge, then: Planner) -> None:
        self._knowledge, self._then = knowledge, then
        self._plugins = entry_points(group=PLUGIN_GROUP)  # this reads every installed package
        self._offered: set[str] = set()
        self._proposed: list[str] = []

    def propose(self, stage: str, snapshot: Snapshot, probe: Probe) -> Iterator[Proposal]:
        if snapshot.ranked and stage not in snapshot.options.skip:
            for plan in self._plans(stage, snapshot, probe):
                if proposal := self._proposal(plan, snapshot, probe):
                    self._proposed.append(plan.name)
                    yield proposal
        yield from self._then.propose(stage, snapshot, probe)

    def waiting(self, stages: Sequence[str], snapshot: Snapshot, probe: Probe) -> list[str]:
        """Name the plans of these stages that were neither measured nor found not to fit."""
        unseen = [plan.name for stage in stages for plan in self._plans(stage, snapshot, probe)]
        tried = {name for entry in snapshot.entries for name in entry.path.names}
        names = (name for name in (*self._proposed, *unseen) if name not in tried)
        return [name for name in names if stage_of(name) not in snapshot.options.skip]

    def _plans(self, stage: str, snapshot: Snapshot, probe: Probe) -> Iterator[Plan]:
        def is_due(name: str) -> bool:
            tried = any(name in entry.path for entry in snapshot.entries)
            due = stage in (stage_of(name), "improve") and not tried and name not in self._offered
            self._offered |= {name} if due else set()
            return due

        for known in self._knowledge.plans:
            if is_due(known.plan.name):
                if missing := [name for name in known.columns if name not in snapshot.table.X]:
                    probe.notify(f"{known.file} does not fit this table: no {missing[0]!r}.")
                else:
                    yield known.plan
        called = " ".join(known.plan.source for known in self._knowledge.plans)
        for name, helper in self._knowledge.helpers.items():
            is_free = not re.search(rf"\b{name}\(", called) and is_due(f"features/{name}")
            if is_free and (source := _helper_cell(name, helper, snapshot)):
                yield Plan(f"features/{name}", self._knowledge.credited(source), "knowledge")
        for point in self._plugins:
            if stage_of(point.name) not in STAGES:
                probe.notify(f"The plugin {point.value} was skipped. Name its entry STAGE/NAME.")
            elif is_due(point.name) and (plan := _plugin_plan(point, snapshot, probe)):
                yield plan

    def _proposal(self, plan: Plan, snapshot: Snapshot, probe: Probe) -> Proposal | None:
        """A plan fits the table if it runs on a sample of it."""
        path = place(plan, snapshot.plans, [snapshot.trunk.plus(YARDSTICK)])
        if path is None or (plan.stage == "tune" and not tuned_model(plan, snapshot.plans)):
            probe.notify(f"{plan.name} was not tried: this run lacks the model that it tunes.")
            return None
        if outside := outside_families(plan.source, snapshot.task.models):
            probe.notify(f"{plan.name} was not tried: the task's `models` rules out {outside[0]}.")
            return None
        if plan.stage != "tune" and (failure := probe.dry_run(path, [plan])):
            probe.notify(f"{plan.name} does not fit this table. {failure.splitlines()[0]}")
            return None
        yardstick = snapshot.entry(snapshot.trunk.plus(YARDSTICK))
        seconds = yardstick.result.seconds if yardstick and yardstick.result else 1.0
        return Proposal((plan,), path, seconds)


def _helper_cell(name: str, helper: Any, snapshot: Snapshot) -> str | None:
    """Call a function whose required parameters are all named after columns."""
    if not inspect.isfunction(helper):
        return None
    columns = {_folded(column): column for column in snapshot.table.X.columns}
    parameters = inspect.signature(helper).parameters.values()
    required = [
        each
        for each in parameters
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    if not required or any(_folded(each.name) not in columns for each in required):
        return None
    arguments = ", ".join(
        f"{each.name}=" * (each.kind is each.KEYWORD_ONLY)
        + code("X[{}]", columns[_folded(each.name)])
        for each in required
    )
    values = {
        "name": name,
        "summary": (inspect.getdoc(helper) or name).partition("\n")[0],
        "column": Code(f"{name}_computed" if name in snapshot.table.X else name),
        "call": Code(f"{name}({arguments})"),
    }
    return render(TEMPLATE, values)


def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _plugin_plan(point: Any, snapshot: Snapshot, probe: Probe) -> Plan | None:
    try:
        source = point.load()(snapshot.table.X.copy(deep=False), snapshot.task)
        if source is None:
            return None
        return Plan(point.name, f"# From the plugin {point.value}\n{source.strip()}\n", "knowledge")
    except Exception as error:  # noqa: BLE001 - another package's fault must not end the run
        probe.notify(f"The plugin {point.value} was skipped. It raised {error!r}.")
        return None
