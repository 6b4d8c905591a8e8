"""Every option of a run, declared once for `solve`, the magics and the command line."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from .runtime.errors import DSAgentError, suggest

STAGES = ("preprocess", "features", "model", "tune")
KINDS = ("binary", "multiclass", "multilabel", "regression", "ordinal")
FINISHES = ("greedy", "stack", "equal", "best")
LLM_FLAGS = (
    "llm",
    "llm_budget",
    "llm_tokens",
    "llm_reply_tokens",
    "share",
    "allow_import",
    "review",
)
READING = ("sheet", "encoding", "sep", "header", "decimal")
FRESH = ("tables", "table", "query")
RELATED = (*FRESH, "links", "stamps")
OUTCOME_FLAGS = ("events", "outcome", "within", "every", "per")
MIN_TIMEOUT = 60.0
BETWEEN = {"quantile": (0, 1), "power": (1, 2)}


@dataclass(frozen=True)
class Flag:
    """How an option is typed on a magic's line or the command line, and what it accepts."""

    help: str
    parse: Callable[[str], Any] = str
    metavar: str | None = None
    choices: tuple[str, ...] = ()
    repeatable: bool = False
    minimum: float | None = None


def option(default: Any, help: str, parse: Callable[[str], Any] = str, **details: Any) -> Any:
    flag = Flag(help, parse, repeatable=default == (), **details)
    return field(default=default, metadata={"flag": flag})


def count_or_column(text: str) -> int | str:
    return int(text) if text.isdigit() else text


@dataclass(frozen=True)
class Options:
    """The keywords of `solve`. Each is also a flag: `llm_budget` is `--llm-budget`."""

    # The task
    metric: Any = option(None, "What to optimise, such as roc_auc or rmse.", metavar="M")
    kind: str | None = option(None, "The kind of task, where it is not plain.", choices=KINDS)
    positive: Any = option(None, "The class that counts as a yes.", metavar="LABEL")
    ignore: tuple[str, ...] = option((), "A column to leave out.", metavar="COL")
    keep: tuple[str, ...] = option((), "A column to use despite a finding.", metavar="COL")
    weight: str | None = option(None, "The column of sample weights.", metavar="COL")
    models: tuple[str, ...] = option((), "Try only this family of models.", metavar="NAME")

    # Objectives and constraints
    order: tuple[Any, ...] = option((), "An ordinal target's class, lowest first.", metavar="LABEL")
    exposure: str | None = option(None, "The target is per unit of this column.", metavar="COL")
    power: float | None = option(
        None, "The power of tweedie_deviance. Default: 1.5.", float, metavar="P", minimum=1
    )
    quantile: float | None = option(
        None, "Predict this quantile, such as 0.9.", float, metavar="Q", minimum=0
    )
    increasing: tuple[str, ...] = option((), "Predictions never fall with this.", metavar="COL")
    decreasing: tuple[str, ...] = option((), "Predictions never rise with this.", metavar="COL")
    protected: tuple[str, ...] = option(
        (), "A column to keep from the models, and to report on by group.", metavar="COL"
    )
    latency: float | None = option(
        None, "The most milliseconds for one row's prediction.", float, metavar="MS", minimum=0
    )

    # Forecasting
    horizon: int | None = option(
        None, "Forecast this many steps along --time.", int, metavar="N", minimum=1
    )
    series: tuple[str, ...] = option((), "A column that tells the series apart.", metavar="COL")
    known: tuple[str, ...] = option((), "A column whose future values are given.", metavar="COL")
    spacing: str | int | None = option(
        None, "One step of a forecast, such as D, W or M.", count_or_column, metavar="STEP"
    )
    seasons: tuple[int, ...] = option((), "A season's steps.", int, metavar="N", minimum=2)
    absent: str | None = option(None, "What a step with no row is.", choices=("gap", "zero"))
    duplicates: str | None = option(
        None, "What several rows for one step give.", choices=("mean", "sum")
    )

    # Related tables
    table: str | None = option(
        None, "The main table of a database, a folder or a workbook.", metavar="NAME"
    )
    query: str | None = option(None, "A SELECT that gives the main table.", metavar="SQL")
    tables: tuple[Any, ...] = option(
        (), "A related table, or a folder or database of them.", metavar="DATA"
    )
    links: tuple[str, ...] = option(
        (), 'A foreign key, as in "orders.customer -> customers.id".', metavar="LINK"
    )
    stamps: tuple[str, ...] = option(
        (), "When a table's rows became known, as in orders=placed_at.", metavar="TABLE=COL"
    )

    # Making the target from events
    events: str | None = option(None, "The table to make the target from.", metavar="NAME")
    outcome: str | None = option(
        None, "The target: none, any, count, or a column to add up.", metavar="WHAT"
    )
    within: str | None = option(None, 'The target\'s window, as in "90 days".', metavar="SPAN")
    every: str | None = option(
        None, "How often rows are made.", choices=("day", "week", "month", "quarter", "year")
    )
    per: str | None = option(None, "The events' column that says whose they are.", metavar="COL")

    # Validation
    group: str | None = option(None, "Keep rows that share this column in one fold.", metavar="COL")
    time: tuple[str, ...] = option((), "Validate forward along this column.", metavar="COL")
    gap: int = option(0, "Distinct times skipped before each validation fold.", int, minimum=0)
    folds: int | str | None = option(
        None, "The number of folds, or a column of your own folds.", count_or_column, metavar="N"
    )
    repeats: int | None = option(None, "How often the folds are redrawn.", int, minimum=1)
    holdout: float = option(
        0.0, "The share of rows kept untouched until the end.", float, metavar="SHARE", minimum=0
    )
    seed: int = option(0, "The seed of the folds and the models.", int, minimum=0)

    # The search
    budget: float = option(60.0, "Wall seconds for the whole call.", float, metavar="S", minimum=0)
    alternatives: int | None = option(
        None, "The most alternatives to each stage's baseline.", int, metavar="N", minimum=0
    )
    skip: tuple[str, ...] = option((), "Keep only this stage's baseline.", choices=STAGES)
    pause: bool = option(False, "Stop after each stage, until you ask for the next.", bool)
    finish: str = option(
        "greedy",
        "Greedy weights, stacked ones, an equal vote of the top paths, or the best path alone.",
        choices=FINISHES,
    )
    no_stack: bool = option(
        False, "Keep greedy weights even where stacked ones are clearly better.", bool
    )
    top: int = option(3, "How many paths vote under --finish equal.", int, metavar="K", minimum=1)
    cost: Any = option(None, "What errors cost, as in fn=500,fp=50.", metavar="COSTS")

    # The language model
    llm: str | None = option(None, "The language model. Default: $DSAGENT_LLM.", metavar="MODEL")
    llm_budget: float = option(
        300.0, "Further seconds for the language model's plans.", float, metavar="S", minimum=0
    )
    llm_tokens: int | None = option(
        None, "The most tokens that a run may use.", int, metavar="N", minimum=1
    )
    llm_reply_tokens: int | None = option(
        None, "The most tokens of one reply, with its reasoning.", int, metavar="N", minimum=1
    )
    share: str = option(
        "stats", "What the language model sees of the data.", choices=("schema", "stats", "rows")
    )
    allow_import: tuple[str, ...] = option(
        (), "A further module that model-written code may import.", metavar="MODULE"
    )
    review: bool = option(False, "Run nothing model-written until you run its cell.", bool)
    planner: str = option(
        "all", "Whose plans to try: all, or only the language model's.", choices=("all", "llm")
    )
    select: str = option(
        "measured", "With llm, the language model ranks the paths too.", choices=("measured", "llm")
    )

    # Engines and knowledge
    engine: tuple[str, ...] = option((), "An AutoML engine to add, or auto.", metavar="NAME")
    engine_budget: float = option(
        300.0, "Further seconds for the engines.", float, metavar="S", minimum=0
    )
    knowledge: str | os.PathLike[str] | None = option(
        None, "A folder of your team's plans, notes and helpers.", metavar="DIR"
    )

    # The machine
    jobs: int | None = option(None, "Worker processes. Default: one per core.", int, minimum=1)
    cluster: Any = option(None, "A Dask scheduler's address, or a Client.", metavar="ADDRESS")
    timeout: float | None = option(
        None,
        "Seconds that one fit may take. Default: the budget, at least 60.",
        float,
        metavar="S",
        minimum=0,
    )
    memory: float | None = option(
        None, "GiB that one worker may use.", float, metavar="GIB", minimum=0
    )
    workdir: str | os.PathLike[str] | None = option(
        None, "The folder for the journal and the cache.", metavar="DIR"
    )
    trust: bool = option(False, "Open a work folder that somebody else wrote.", bool)
    progress: str = option(
        "live", "Live progress, in plain words, or none.", choices=("live", "plain", "off")
    )

    # Reading a file
    sheet: int | str | None = option(None, "The sheet of a workbook.", metavar="NAME")
    encoding: str | None = option(None, "The file's text encoding.", metavar="NAME")
    sep: str | None = option(None, "The character between fields.", metavar="CHAR")
    header: int | None = option(None, "The row of column names, from 0.", int, minimum=0)
    decimal: str | None = option(None, "The file's decimal mark.", choices=(".", ","))

    def __post_init__(self) -> None:
        self._wrap_mappings()
        for name, flag in FLAGS.items():
            value = getattr(self, name)
            if flag.repeatable:
                value = as_tuple(value)
                object.__setattr__(self, name, value)
            if value is not None or DEFAULTS[name] is not None:
                for item in value if flag.repeatable else (value,):
                    check_value(name, flag, item)
        for name, (low, high) in BETWEEN.items():
            if (value := getattr(self, name)) is not None and not low < value < high:
                raise DSAgentError(f"{name} must lie between {low} and {high}, not at {value}.")
        for name in ("timeout", "memory", "latency"):
            if getattr(self, name) == 0:
                raise DSAgentError(f"{name} must be above 0. For the default, leave it out.")

    def _wrap_mappings(self) -> None:
        """A mapping of tables is one place to find them, and a stamp is spelled as its flag."""
        if type(self.tables) not in (list, tuple, type(None)):
            object.__setattr__(self, "tables", (self.tables,))
        if isinstance(self.stamps, Mapping):
            pairs = (f"{table}={column or ''}" for table, column in self.stamps.items())
            object.__setattr__(self, "stamps", tuple(pairs))

    @classmethod
    def of(cls, **keywords: Any) -> "Options":
        """Build options from a user's keywords, naming any that do not exist."""
        for name in keywords:
            if name not in FLAGS:
                raise DSAgentError(f"There is no option {name!r}. {suggest(name, FLAGS)}")
        if keywords.get("llm") is None:
            keywords["llm"] = os.environ.get("DSAGENT_LLM") or None
        options = cls(**keywords)
        for name in ("planner", "select"):
            if getattr(options, name) == "llm" and not options.llm:
                raise DSAgentError(f"--{name} llm needs a language model. Name one with --llm.")
        if options.planner == "llm" and options.review:
            raise DSAgentError("--planner llm has to run a model-written baseline. Drop --review.")
        return options

    @property
    def fit_timeout(self) -> float:
        """Seconds after which one fit is stopped."""
        return self.timeout or max(self.budget, MIN_TIMEOUT, self.engine_budget * bool(self.engine))


FLAGS: dict[str, Flag] = {entry.name: entry.metadata["flag"] for entry in fields(Options)}
DEFAULTS: dict[str, Any] = {entry.name: entry.default for entry in fields(Options)}


def as_tuple(value: Any) -> tuple[Any, ...]:
    """Accept one name wherever several are allowed."""
    if value is None:
        return ()
    return (value,) if isinstance(value, str) or not hasattr(value, "__iter__") else tuple(value)


def check_value(name: str, flag: Flag, value: Any) -> None:
    if flag.choices and value not in flag.choices:
        raise DSAgentError(f"{name} cannot be {value!r}. {suggest(value, flag.choices)}")
    if flag.minimum is None:
        return
    whole = flag.parse is int
    is_number = hasattr(value, "__index__" if whole else "__float__")
    if not (is_number and math.isfinite(value) and value >= flag.minimum):
        wanted = "a whole number" if whole else "a number"
        raise DSAgentError(f"{name} must be {wanted} of at least {flag.minimum:g}, not {value!r}.")
