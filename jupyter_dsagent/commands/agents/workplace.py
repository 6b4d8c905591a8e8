"""What the server keeps between calls, and how one call is answered."""

import json
import logging
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...outputs.markup.panel import Panel
from ...record.events import Listener
from ...runtime.errors import DSAgentError, suggest
from ...settings import READING, Options
from ..dispatch import invoke
from ..scripts.contexts import Script
from ..scripts.document import plain
from .folder import check_paths, inside
from .tools import tools

if TYPE_CHECKING:
    from ...api import Run
    from ...llm.privacy import Privacy

# The commands whose tables sum rows up, but for those that they mark. Any other's are withheld.
SUMMING_UP = ("explain", "status", "compare")
SUMMARIES = ("findings", "estimate", "paths", "prices")
RUNS_KEPT = 4


@dataclass
class OpenRun:
    run: "Run"
    share: str
    journal: object = None  # its size and time after our last call

    @cached_property
    def privacy(self) -> "Privacy":
        from ...planners.written.briefing import privacy_of

        # An agent can read the names in the file, and needs them to follow a finding.
        return privacy_of(self.run.snapshot(), self.share, hides_names=False)


class Workplace:
    """`settings` are the flags that the user gave `dsagent mcp`. No call can change them."""

    def __init__(self, root: Path, settings: Mapping[str, Any]) -> None:
        self.root, self.settings = root.resolve(), dict(settings)
        self.share = Options(**settings).share
        self.tools = tools(self.share)
        self._runs: dict[Path, OpenRun] = {}

    def call(
        self, name: str, given: Mapping[str, Any], agent: str, listener: Listener
    ) -> dict[str, Any]:
        from .answers import fitted, shared

        context = Call(self, name, agent, listener)
        try:
            with context.keeping_notices():
                self._invoke(context, given)
        except (DSAgentError, OSError) as error:
            context.document.fail(error)
        except Exception as error:
            logging.getLogger(__name__).exception("The tool %s failed.", name)
            context.document.fail(f"The tool raised {type(error).__name__}: {error}")
        finally:
            if "opened" in vars(context):
                context.opened.journal = _journal(inside(self.root, context.run_name))
        sent = "\n".join(v if isinstance(v, str) else json.dumps(v) for v in given.values())
        privacy, has_new_rows = context.privacy()
        return fitted(shared(context.document, privacy, sent, has_new_rows))

    def open(self, word: str | Path) -> OpenRun:
        """A run stays open, with its table and its workers, until another process changes it."""
        from ...api import load

        folder = inside(self.root, word)
        opened = self._runs.pop(folder, None)
        if opened is None or opened.journal != _journal(folder):
            run = load(folder)
            is_closed = run.snapshot().options.share == "schema"
            opened = OpenRun(run, "schema" if is_closed else self.share, _journal(folder))
        self._runs = dict([*self._runs.items(), (folder, opened)][-RUNS_KEPT:])
        return opened

    def _invoke(self, context: "Call", given: Mapping[str, Any]) -> None:
        if context.tool not in self.tools:
            known = suggest(context.tool, self.tools)
            raise DSAgentError(f"There is no tool {context.tool!r}. {known}")
        tool = self.tools[context.tool]
        keywords, source = tool.keywords(given)
        check_paths(self.root, tool, keywords)
        context.flags = keywords.get("settings", {})
        if tool.command.on_run:
            context.run_name = keywords["run_name"]
            context.share = context.opened.share
            if context.share != self.share:  # so an argument may be one that this run forbids
                tools(context.share)[context.tool].keywords(given)
            source = context.opened.privacy.restore(source)
        invoke(context, tool.command, keywords, source)


class Call(Script):
    """The front end of one call of a tool."""

    def __init__(self, workplace: Workplace, tool: str, agent: str, listener: Listener) -> None:
        super().__init__()
        self.workplace, self.tool, self.agent, self._listener = workplace, tool, agent, listener
        self.share, self.flags = workplace.share, dict[str, Any]()
        self._files: list[Path] = []

    @cached_property
    def opened(self) -> OpenRun:
        return self.workplace.open(self.run_name)

    @property
    def run(self) -> "Run":
        return self.opened.run

    def options(self, **typed: Any) -> Options:
        # Not `Options.of`, which would take a second language model from the environment.
        return Options(**typed | self.workplace.settings)

    def data(self, word: str) -> Path:
        inside(self.workplace.root, word)
        self._files.append(super().data(word))
        return self._files[-1]

    def progress(self, style: str = "live") -> AbstractContextManager[Callable[[Any], None]]:
        return nullcontext(self._listener)

    def present(self, panel: Panel) -> None:
        is_summary = self.tool in SUMMING_UP and self.share == "stats"
        self.show(panel.text if self.share == "rows" else panel.text_without_rows(is_summary))

    def tell(self, panel: Panel, **fields: Any) -> None:
        self.document.warnings += panel.warnings
        super().answer(**fields)

    def answer(self, **fields: Any) -> None:
        """These come beside a text. A list or a table among them might hold anything."""
        kept = {k: v for k, v in fields.items() if k in SUMMARIES or not _is_nested(plain(v))}
        super().answer(**kept)

    def privacy(self) -> "tuple[Privacy, bool]":
        """The filter for this call's answer, and whether it read rows that the filter lacks."""
        from ...llm.privacy import Privacy
        from ...tables.competition import load_data

        if "opened" in vars(self):
            return self.opened.privacy, bool(self._files)
        if folder := self.document.fields.get("folder"):  # of a run that this call made
            return self.workplace.open(folder).privacy, len(self._files) > 1
        if not self._files:
            return Privacy([], "rows"), False  # no data was read
        reading = {name: self.flags[name] for name in READING if name in self.flags}
        try:
            frames = [load_data(file, **reading).frame for file in self._files[:1]]
        except DSAgentError:  # the answer says why
            frames = []
        ignored = self.flags.get("ignore", ())
        return Privacy(frames, self.share, ignored, hides_names=False), not frames


def _is_nested(value: object) -> bool:
    return isinstance(value, list | dict)


def _journal(folder: Path) -> object:
    return [(file.stat().st_size, file.stat().st_mtime_ns) for file in folder.glob("journal.*")]
