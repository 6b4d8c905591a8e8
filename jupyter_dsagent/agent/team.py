"""The planners that a run's options call for."""

from ..planners.base import Planner
from ..planners.recipes.planner import RecipePlanner
from .bench import Bench


def planners_for(bench: Bench) -> list[Planner]:
    planners: list[Planner] = []
    if bench.options.planner != "llm":
        planners.append(RecipePlanner())
    return planners
