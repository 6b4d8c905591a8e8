"""The ranking of a run's paths, in the words that the picker and the terminal share."""

from collections import Counter
from collections.abc import Sequence

from ...plans.compiling import imported_modules
from ...plans.libraries import how_to_install, is_left_out
from ...plans.plan import PlanPath
from ...record.result import Entry
from ...record.snapshot import Snapshot
from ..markup.panel import Panel

ROWS_SHOWN = 10
ELLIPSIS = "…"


class Abbreviation:
    """Most paths start alike. Writing that start once leaves room to see how they differ.

    A plan that the user added is always spelled out.
    """

    def __init__(self, snapshot: Snapshot, entries: Sequence[Entry]) -> None:
        own = {p.name for p in snapshot.plans.values() if p.author == "you" and not p.is_baseline}
        starts = Counter(
            entry.path.labels[:end]
            for entry in entries
            for end in range(2, len(entry.path.steps.labels) + 1)
            if own.isdisjoint(entry.path.labels[:end])
        )
        self._start = max(starts, key=lambda start: (starts[start] - 1) * len(start), default=())
        if starts[self._start] < 2:
            self._start = ()

    def __call__(self, path: PlanPath) -> str:
        if self._start and path.labels[: len(self._start)] == self._start:
            return " > ".join((ELLIPSIS, *path.labels[len(self._start) :]))
        return str(path)

    @property
    def legend(self) -> str:
        return f"{ELLIPSIS} stands for {' > '.join(self._start)}" if self._start else ""


def figures(snapshot: Snapshot, entry: Entry) -> tuple[str, str, str]:
    """Return the score, its spread over the folds, and the time to fit."""
    if entry.score is None or entry.result is None:
        return "", "", ""
    metric = snapshot.table.metric
    score = metric.format(entry.score)
    decimals = len(score.partition(".")[2])
    spread = f"± {entry.spread:,.{decimals}f}" if entry.spread and entry.spread > 0 else ""
    return score, spread, f"{entry.result.seconds:.1f} s"


def row_time(entry: Entry) -> str:
    """Return what one row takes through one fit of the path."""
    seconds = entry.result.row_seconds if entry.result else 0
    return f"{1000 * seconds:,.{int(seconds < 0.01)}f} ms" if seconds else ""


def remark(snapshot: Snapshot, entry: Entry) -> str:
    """Say in one line why a path has no score, or where the language model ranked it."""
    if entry.status == "current":
        choices = [note["paths"] for note in snapshot.notes if note["kind"] == "selection"]
        places = {path: place for place, path in enumerate(choices[-1] if choices else (), 1)}
        place = places.get(str(entry.path))
        return f"The language model's choice {place}." if place else ""
    if entry.status == "edited":
        plans = (snapshot.plans[name] for name in entry.path.names if name in snapshot.plans)
        for module in filter(is_left_out, sorted(set().union(*map(imported_modules, plans)))):
            return f"It imports {module}, which is not installed. {how_to_install(module)}"
        return "It has changed since it was measured."
    return (entry.veto or (entry.result and entry.result.failure) or "").partition("\n")[0]


def counts(entries: Sequence[Entry]) -> str:
    states = Counter(entry.status for entry in entries)
    measured = states.pop("current", 0)
    others = "".join(f", {count} {state}" for state, count in states.items())
    return f"{measured} path{'s' * (measured != 1)} measured{others}"


def add_ranking(
    panel: Panel, snapshot: Snapshot, entries: Sequence[Entry], start: int = 1
) -> Panel:
    short = Abbreviation(snapshot, entries)
    header = ("#", snapshot.table.metric.name, "spread", "time", "a row", "author", "path")
    rows = []
    for rank, entry in enumerate(entries, start):
        score, spread, seconds = figures(snapshot, entry)
        said = remark(snapshot, entry)
        path = short(entry.path) + (said and f"  ({said})")
        rows.append(
            (str(rank), score or entry.status, spread, seconds, row_time(entry), entry.author, path)
        )
    panel.table(header, rows, numbers=header[:5])
    return panel.line(short.legend, "quiet") if short.legend else panel


def ranking_panel(snapshot: Snapshot, entries: Sequence[Entry]) -> Panel:
    panel = Panel("dsagent-ranking").line(f"Ranking: {counts(entries)}", "lead")
    add_ranking(panel, snapshot, entries[:ROWS_SHOWN])
    if rest := entries[ROWS_SHOWN:]:
        panel.folded(f"The other {len(rest)}", add_ranking(Panel(), snapshot, rest, ROWS_SHOWN + 1))
    return panel
