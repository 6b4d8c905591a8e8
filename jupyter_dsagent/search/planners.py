"""The planners that a run's options call for."""

from ..planners.base import Planner
from ..planners.engines.planner import EnginePlanner
from ..planners.knowledge.folder import Knowledge
from ..planners.knowledge.planner import KnowledgeFirst
from ..planners.recipes.planner import RecipePlanner
from ..planners.written.planner import Understudy, WrittenPlanner
from ..run.evaluator import Evaluator


def planners_for(evaluator: Evaluator, seconds: float) -> list[Planner]:
    options, state = evaluator.options, evaluator.state
    planners: list[Planner] = [KnowledgeFirst(Knowledge(options.knowledge), RecipePlanner())]
    if options.planner == "llm":
        planners = [Understudy(planners[0])]
    if options.llm and options.llm_budget:
        spent = 0 if state.searched else state.understanding.get("seconds", 0)
        client = evaluator.client(options)
        planners.append(WrittenPlanner(client, max(options.llm_budget - spent, 0.1), seconds))
    if options.engine:
        planners.append(EnginePlanner(options))
    return planners
