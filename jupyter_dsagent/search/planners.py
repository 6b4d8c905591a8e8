"""The planners that a run's options call for."""

from ..llm.client import Client
from ..llm.ledger import Ledger
from ..planners.base import Planner
from ..planners.engines.planner import EnginePlanner
from ..planners.knowledge.folder import Knowledge
from ..planners.knowledge.planner import KnowledgeFirst
from ..planners.recipes.planner import RecipePlanner
from ..planners.written.planner import Understudy, WrittenPlanner
from ..run.evaluator import Bench
from ..settings import Options


def planners_for(bench: Bench, seconds: float) -> list[Planner]:
    options, record = bench.options, bench.record
    planners: list[Planner] = [KnowledgeFirst(Knowledge(options.knowledge), RecipePlanner())]
    if options.planner == "llm":
        planners = [Understudy(planners[0])]
    if options.llm and options.llm_budget:
        spent = 0 if record.searched else record.understanding.get("seconds", 0)
        client = client_for(bench, options)
        planners.append(WrittenPlanner(client, max(options.llm_budget - spent, 0.1), seconds))
    if options.engine:
        planners.append(EnginePlanner(options))
    return planners


def client_for(bench: Bench, options: Options) -> Client:
    """Return a client whose calls and notices join this run's record. Any thread may use it."""
    record, outbox = bench.record, bench.outbox
    return Client(options, Ledger(record.notes, outbox.post, record.folder), outbox.notify)
