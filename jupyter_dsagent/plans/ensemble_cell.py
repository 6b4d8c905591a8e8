"""The ensemble cell: one path per line, and `name: value` lines that settle the decision."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..runtime.errors import DSAgentError, suggest
from ..settings import FINISHES
from .plan import PlanPath

SETTING = re.compile(r"(?P<name>[A-Za-z_]+)\s*[:=]\s*(?P<value>.*)")
WEIGHTED = re.compile(r"(?P<weight>[-+.\d][^\s*×]*)\s*[*×]?\s*(?P<path>.*)")
OPEN = (None, "auto")
SWITCH = {"yes": True, "true": True, "no": False, "false": False}


@dataclass(frozen=True)
class Costs:
    fn: float  # of a case that is missed
    fp: float  # of a false alarm

    def __str__(self) -> str:
        return f"fn={self.fn:.12g}, fp={self.fp:.12g}"


@dataclass(frozen=True)
class EnsembleSpec:
    """What an ensemble cell says. With the paths' results, it determines the model."""

    paths: tuple[PlanPath, ...]
    weights: tuple[float, ...] | None = None  # typed, one per path; they overrule `finish`
    finish: str = "greedy"
    threshold: float | Literal["auto"] | None = None  # None acts as "auto" and is not written
    cost: Costs | None = None
    precision: float | None = None
    recall: float | None = None
    calibrate: bool | None = None  # by default, when the metric scores probabilities
    interval: float | None = None  # the coverage of regression intervals; by default 0.9
    rows: int | None = None  # the most that a final fit trains on; by default, all
    fit: str | None = None  # "once" on all rows; by default, the folds' models are averaged


def parse_ensemble(text: str) -> EnsembleSpec:
    weights: dict[PlanPath, float | None] = {}
    settings: dict[str, Any] = {}
    for typed in text.splitlines():
        line = typed.partition("#")[0].strip()
        try:
            if setting := SETTING.fullmatch(line):
                _add_setting(settings, setting["name"].lower(), setting["value"])
            elif line:
                _add_path(weights, line)
        except DSAgentError as error:
            raise DSAgentError(f"In the ensemble's line {line!r}: {error}") from None
    if not weights:
        raise DSAgentError(
            "The ensemble lists no path. Write one per line, as in "
            "'preprocess/base > model/base'. The ranking lists those that have a score."
        )
    spec = EnsembleSpec(tuple(weights), _typed_weights(weights), **settings)
    _check_agreement(spec)
    return spec


def ensemble_to_cell(spec: EnsembleSpec) -> str:
    lines = [str(path) for path in spec.paths]
    if spec.weights is not None:
        lines = [f"{w:.12g} * {line}" for w, line in zip(spec.weights, lines, strict=True)]
    elif spec.finish != "greedy":
        lines.append(f"finish: {spec.finish}")
    for name in READERS:
        if name != "finish" and (value := getattr(spec, name)) is not None:
            shown = ("yes" if value else "no") if isinstance(value, bool) else value
            lines.append(f"{name}: {shown}")
    return "\n".join(lines)


def plans_in(text: str | None) -> list[str]:
    paths = parse_ensemble(text).paths if text else ()
    return list(dict.fromkeys(name for path in paths for name in path.names))


def names_plan(text: str | None, name: str) -> bool:
    """Say whether a path of an ensemble cell has this plan. The cell may hold mistakes."""
    return name in re.findall(r"[a-z]+/[\w-]+", re.sub("#.*", "", text or ""))


def with_decision_of(text: str | None, spec: EnsembleSpec) -> EnsembleSpec:
    """Keep what an earlier cell asked of the predictions, where the spec leaves that open."""
    earlier = parse_ensemble(text) if text else spec
    asked = {
        name: getattr(earlier, name)
        for name in ("threshold", "cost", "precision", "recall", "calibrate", "interval")
        if getattr(spec, name) in OPEN and getattr(earlier, name) not in OPEN
    }
    return replace(spec, **asked)


def rewritten(text: str, spec: EnsembleSpec) -> str:
    """Return an ensemble cell with the spec's paths and finish. Its other lines stay as typed."""
    lines = ensemble_to_cell(EnsembleSpec(spec.paths, spec.weights, spec.finish)).splitlines()
    above: list[str] = []
    below: list[str] = []
    kept = above
    for typed in text.rstrip().splitlines():
        line, mark, comment = typed.partition("#")
        setting = SETTING.fullmatch(line := line.strip())
        if not line or (setting and setting["name"].lower() != "finish"):
            kept.append(typed)
            continue
        kept = below
        same = (at for at, new in enumerate(lines) if _subject(new) == _subject(line))
        if mark and (at := next(same, None)) is not None:
            lines[at] += f"  #{comment}"
        elif mark:
            below.append(f"# {typed.strip()}")
    return "\n".join([*above, *lines, *below])


def _subject(line: str) -> str:
    """A line's path or its setting's name, whatever its weight, value, spacing or comment."""
    line = line.partition("#")[0].strip()
    if match := SETTING.fullmatch(line):
        return match["name"].lower()
    return "".join((match["path"] if (match := WEIGHTED.fullmatch(line)) else line).split())


def parse_costs(value: Any) -> Costs:
    """Read `fn=500,fp=50`, or a mapping with those keys."""
    if isinstance(value, Mapping):
        value = ",".join(f"{name}={cost}" for name, cost in value.items())
    pairs = [part.partition("=") for part in str(value).lower().split(",")]
    costs = {name.strip(): _number(cost) for name, _, cost in pairs}
    if len(pairs) != 2 or not all(costs.get(name, 0) > 0 for name in ("fn", "fp")):
        raise DSAgentError(
            f"{value!r} does not give two costs above zero. Write fn=500,fp=50 where a missed "
            "case costs 500 and a false alarm 50."
        )
    return Costs(**costs)


def _number(text: str) -> float:
    """Read a number or a percentage. Anything else is NaN, which fails every comparison."""
    text = text.strip()
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        return math.nan
    if not math.isfinite(number):
        return math.nan
    return number / 100 if text.endswith("%") else number


def _share(text: str) -> float:
    if not 0 < (share := _number(text)) <= 1:
        raise DSAgentError(f"{text!r} is not a share. Write a number above 0 and up to 1, or 90%.")
    return share


def _rows(text: str) -> int:
    if not (count := _number(text.replace(",", ""))) >= 1 or count % 1:
        raise DSAgentError(f"{text!r} is not a number of rows. Write a whole number, as in 500000.")
    return int(count)


def _threshold(text: str) -> float | str:
    if text.lower() == "auto":
        return "auto"
    if not 0 <= (chance := _number(text)) <= 1:
        raise DSAgentError(f"{text!r} is not a threshold. Write a chance from 0 to 1, or auto.")
    return chance


def _word(text: str, choices: Any) -> str:
    if text.lower() not in choices:
        raise DSAgentError(f"{text!r} is not a choice here. {suggest(text, choices)}")
    return text.lower()


READERS: dict[str, Callable[[str], Any]] = {
    "finish": lambda text: _word(text, FINISHES),
    "threshold": _threshold,
    "cost": parse_costs,
    "precision": _share,
    "recall": _share,
    "calibrate": lambda text: SWITCH[_word(text, SWITCH)],
    "interval": _share,
    "rows": _rows,
    "fit": lambda text: _word(text, ("once",)),
}


def _add_setting(settings: dict[str, Any], name: str, value: str) -> None:
    if name not in READERS:
        raise DSAgentError(f"There is no setting {name!r}. {suggest(name, READERS)}")
    if name in settings:
        raise DSAgentError(f"{name} is set twice. Keep one of the lines.")
    settings[name] = READERS[name](value.strip("\"'"))


def _add_path(weights: dict[PlanPath, float | None], line: str) -> None:
    weight = None
    if match := WEIGHTED.fullmatch(line):
        weight, line = _number(match["weight"]), match["path"]
        if not weight >= 0:
            raise DSAgentError("A weight is a number of 0 or more, as in '0.6 * preprocess/...'.")
    path = PlanPath.parse(line)
    if path in weights:
        raise DSAgentError("This path is listed twice. Keep one line, and type weights instead.")
    weights[path] = weight


def _typed_weights(weights: Mapping[PlanPath, float | None]) -> tuple[float, ...] | None:
    typed = tuple(weight for weight in weights.values() if weight is not None)
    if not typed:
        return None
    if bare := [path for path, weight in weights.items() if weight is None]:
        raise DSAgentError(
            f"The ensemble's line '{bare[0]}' has no weight, and others have. Give every path "
            f"one, as in '0.5 * {bare[0]}', or none."
        )
    if not any(typed):
        raise DSAgentError("Every weight in the ensemble is 0. Give at least one path more.")
    return typed


def _check_agreement(spec: EnsembleSpec) -> None:
    if spec.weights is not None and spec.finish != "greedy":
        raise DSAgentError(
            f"The ensemble has both typed weights and 'finish: {spec.finish}'. Remove one of them."
        )
    fixed = None if spec.threshold == "auto" else spec.threshold
    rules = {"threshold": fixed, "precision": spec.precision, "recall": spec.recall}
    if len(given := [name for name, value in rules.items() if value is not None]) > 1:
        raise DSAgentError(
            f"The ensemble's {' and '.join(given)} lines each fix the threshold. Keep one of them."
        )
