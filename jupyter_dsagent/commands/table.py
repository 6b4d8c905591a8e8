"""Every subcommand, for the magics, the command line, their help and their completion."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from enum import Flag, auto


class Place(Flag):
    NOTEBOOK = auto()
    TERMINAL = auto()


NOTEBOOK, TERMINAL = Place.NOTEBOOK, Place.TERMINAL
BOTH = NOTEBOOK | TERMINAL


@dataclass(frozen=True)
class Command:
    """A function in this package, imported when it is first used. Its signature gives its flags.

    A command `on_run` works on a run: `--name` chooses it in a notebook, and a leading DIR in
    a terminal.
    """

    name: str
    target: str
    place: Place
    summary: str
    on_run: bool = True

    def load(self) -> Callable[..., None]:
        module, function = self.target.split(":")
        return getattr(importlib.import_module(f"{__package__}.{module}"), function)


# What `%%dsagent` does when its first word is no subcommand.
SEARCH = Command(
    "", "cells.search:search", NOTEBOOK, "Plan, write and measure pipelines for a table."
)

# fmt: off
COMMANDS = (
    Command("run", "terminal:run", TERMINAL, "Search for a model of a file's table.", on_run=False),
    Command("next", "cells.stages:next_stage", NOTEBOOK, "After --pause: plan the next stage."),
    Command("task", "cells.defining:task", NOTEBOOK, "Define or change the task."),
    Command("plan", "cells.defining:plan", NOTEBOOK, "Define or change a plan, and measure it."),
    Command("new", "cells.insert:new", NOTEBOOK,
            "Insert a working template for a plan of your own."),
    Command("show", "cells.insert:show", NOTEBOOK, "Insert the cell of a plan that was tried."),
    Command("pick", "cells.ensemble:pick", NOTEBOOK, "Rank the paths and choose the ensemble."),
    Command("ensemble", "cells.ensemble:ensemble", NOTEBOOK,
            "Fit the listed paths and bind `model`."),
    Command("cells", "cells.defining:cells", NOTEBOOK,
            "Run several cells kept as sections of one."),
    Command("ranking", "scripts.running:ranking", TERMINAL, "List a run's paths, best first."),
    Command("findings", "scripts.running:findings", TERMINAL, "Give a run's task and findings."),
    Command("show", "scripts.plans:show", TERMINAL, "Print a plan, or list them all."),
    Command("new", "scripts.plans:new", TERMINAL, "Give the rules and the input for a plan."),
    Command("plan", "scripts.plans:plan", TERMINAL, "Add or change a plan, and measure it."),
    Command("delete", "scripts.plans:delete", TERMINAL, "Delete a plan."),
    Command("more", "scripts.running:more", TERMINAL, "Search further."),
    Command("ensemble", "scripts.running:ensemble", TERMINAL, "Choose the ensemble, and fit it."),
    Command("notebook", "scripts.running:notebook", TERMINAL, "Write a run as a notebook."),
    Command("mcp", "agents.command:mcp", TERMINAL,
            "Serve the commands as tools for a coding agent.", on_run=False),
    Command("revise", "cells.conversing:revise", NOTEBOOK, "Turn an instruction into a new plan."),
    Command("ask", "cells.conversing:ask", NOTEBOOK, "Ask about the data or the run."),
    Command("explore", "results.explaining:explore", NOTEBOOK, "Look at the table and its target."),
    Command("explore", "results.explaining:explore", TERMINAL,
            "Look at a file's table.", on_run=False),
    Command("explain", "results.explaining:explain", BOTH,
            "See what the model uses and where it errs."),
    Command("simple", "results.explaining:simple", BOTH,
            "See simple models, their terms and their price."),
    Command("report", "results.explaining:report", BOTH, "Write a report, as HTML or Markdown."),
    Command("snapshots", "results.snapshots:snapshots", BOTH,
            "Write a cell that makes a target from events.", on_run=False),
    Command("profile", "results.profile:profile", BOTH,
            "Describe a table and its faults.", on_run=False),
    Command("predict", "results.deploy:predict", BOTH, "Write predictions, or a submission."),
    Command("forecast", "results.forecast:forecast", BOTH, "Write a forecast with its quantiles."),
    Command("export", "results.deploy:export", BOTH,
            "Write a folder that predicts without this package."),
    Command("serve", "results.operating:serve", TERMINAL, "Answer predictions over HTTP."),
    Command("check", "results.operating:check", BOTH, "See whether new rows are as in training."),
    Command("refit", "results.refitting:refit", BOTH,
            "Score the model on new data, and train on it."),
    Command("compare", "results.deploy:compare", BOTH, "Set runs side by side.", on_run=False),
    Command("remember", "results.remember:remember", BOTH, "Save plans to the knowledge folder."),
    Command("engines", "upkeep.engines:engines", BOTH,
            "List or install AutoML engines.", on_run=False),
    Command("status", "upkeep.status:status", BOTH, "List the runs, their settings and tokens."),
    Command("clean", "upkeep.status:clean", BOTH, "Empty a run's cache. Its journal stays."),
    Command("demo", "terminal:demo", TERMINAL, "Try it on the Titanic's passengers.", on_run=False),
    Command("doctor", "upkeep.doctor:doctor", BOTH, "Check the installation.", on_run=False),
)
# fmt: on


def commands_in(place: Place) -> dict[str, Command]:
    return {command.name: command for command in COMMANDS if place & command.place}
