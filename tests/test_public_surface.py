"""What a program or notebook may rely on. A line of public_surface.txt is never removed.

Run this file with UPDATE_GOLDEN=1 to add what is new.
"""

import dataclasses
import inspect
import os
from pathlib import Path

import jupyter_dsagent
from jupyter_dsagent.commands.dispatch import parser_for
from jupyter_dsagent.commands.table import NOTEBOOK, SEARCH, TERMINAL, commands_in
from jupyter_dsagent.record.blend import Estimate
from jupyter_dsagent.runtime.model import Model
from jupyter_dsagent.settings import DEFAULTS
from jupyter_dsagent.task.findings import Finding

PINNED = Path(__file__).with_name("public_surface.txt")


def calling(name, function):
    yield name
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, parameter in enumerate(parameters):
        position = f" at {place}" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
        yield f"{name}({parameter.replace(annotation=parameter.empty)}){position}"


def members(kind):
    yield kind.__name__
    if dataclasses.is_dataclass(kind):
        yield from (f"{kind.__name__}.{field.name}" for field in dataclasses.fields(kind))
    for name in vars(kind):
        if not name.startswith(("_", "set_")):
            member, label = getattr(kind, name), f"{kind.__name__}.{name}"
            yield from calling(label, member) if inspect.isfunction(member) else [label]


def surface():
    exported = [getattr(jupyter_dsagent, name) for name in jupyter_dsagent.__all__]
    for value in (*exported, Model, Estimate, Finding):
        yield from members(value) if inspect.isclass(value) else calling(value.__name__, value)
    yield from calling("Engine", jupyter_dsagent.Engine)
    yield from (f"option {name}={default!r}" for name, default in DEFAULTS.items())
    for place, first in ((NOTEBOOK, [SEARCH]), (TERMINAL, [])):
        for command in (*first, *commands_in(place).values()):
            parser = parser_for(command, place)
            yield parser.prog
            yield from (f"{parser.prog} {each.usage.split()[0]}" for each in parser.arguments)


def test_nothing_promised_is_gone():
    assert set(PINNED.read_text("utf-8").splitlines()) - set(surface()) == set()


def test_everything_public_is_pinned():
    pinned, current = set(PINNED.read_text("utf-8").splitlines()), set(surface())
    if os.environ.get("UPDATE_GOLDEN"):
        pinned |= current
        PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned)), "utf-8")
    assert current - pinned == set()
