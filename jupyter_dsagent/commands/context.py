"""What a command may ask of the front end that runs it: a notebook or a terminal."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..outputs.markup.panel import Panel
from ..runtime.errors import DSAgentError, suggest
from ..settings import Options
from .table import Place

if TYPE_CHECKING:
    from ..api import Run


@dataclass(frozen=True)
class Executed:
    """What came of running code in the user's namespace. The user has seen it too."""

    output: str
    error: str | None = None
    images: tuple[bytes, ...] = ()
    """Each chart, as a PNG."""


class Context(ABC):
    place: Place
    namespace: dict[str, Any]
    """The user's variables. A terminal has none."""
    run_name: str = ""
    """What `--name` said in a notebook, or the leading DIR in a terminal."""
    trust: bool = False
    """Whether that DIR is opened even if somebody else wrote it."""
    agent: str | None = None
    """The name of the coding agent that calls, if one does."""
    share: str = "rows"
    """What the reader may see of the data. It is less where that is a language model."""

    @property
    @abstractmethod
    def run(self) -> "Run":
        """The chosen run, up to date with the notebook's cells. Raises if there is none."""

    @property
    @abstractmethod
    def has_run(self) -> bool: ...

    @abstractmethod
    def show(self, text: str, *, html: str | None = None, markdown: str | None = None) -> None:
        """Show one output. Escape users' text in `html` and `markdown`; a terminal shows `text`."""

    @abstractmethod
    def progress(self, style: str = "live") -> AbstractContextManager[Callable[[Any], None]]:
        """Give a listener that shows the loop's events until the block ends."""

    def say(self, text: str) -> None:
        self.show(text)

    def present(self, panel: Panel) -> None:
        self.show(panel.text, html=panel.html)

    def answer(self, **fields: Any) -> None:  # noqa: B027 - a notebook has no use for it
        """Give a script the facts behind what is shown, as fields of the `--json` document.

        They may be dataclasses, frames, paths and NumPy values. `ok=False` makes the exit status 1.
        """

    def tell(self, panel: Panel, **fields: Any) -> None:
        """Give the same thing in both forms, so that a reader of fields can skip the panel."""
        self.present(panel)
        self.answer(**fields)

    def ready(self) -> None:  # noqa: B027
        """Send the answer now. A command that goes on until it is stopped calls this."""

    def options(self, **typed: Any) -> Options:
        """The typed flags, on top of the front end's defaults."""
        return Options.of(**typed | {"tables": self.tables(typed.get("tables", ()))})

    def tables(self, words: Sequence[str]) -> tuple[Any, ...]:
        """What `--tables` names: variables, files, NAME=FILE, or tables of the run's database."""
        found: list[Any] = []
        for word in words:
            name, named, place = word.partition("=")
            if named and "://" not in word and not Path(word).exists():
                found.append({name: self.data(place)})
            elif word in self.frames():
                found.append({word: self.data(word)})
            else:
                is_name = word.isidentifier() and not (
                    word in self.namespace or Path(word).exists()
                )
                found.append(word if is_name else self.data(word))
        return tuple(found)

    def data(self, word: str) -> Any:
        """The variable that a word names, else the file, folder or database that it names."""
        if word in self.namespace:
            return self.namespace[word]
        if "://" in word:
            if not re.match(r"[\w+]+://", word):
                # Taken for a path, it would be quoted with its password.
                raise DSAgentError(
                    "Write a URL with nothing before it, as in postgresql://USER@HOST/NAME."
                )
            return word
        path = Path(word).expanduser()
        if path.exists():
            return path
        nearby = [str(each) for each in sorted(path.parent.glob("[!.]*"))]
        sort = "variable, file or folder" if self.namespace else "file or folder"
        raise DSAgentError(
            f"There is no {sort} called {word!r}. {suggest(word, [*self.frames(), *nearby])}"
        )

    def frames(self) -> list[str]:
        """The names of the user's tables."""
        return [
            name
            for name, value in self.namespace.items()
            if not name.startswith("_") and type(value).__name__ in ("DataFrame", "Table")
        ]

    def insert(self, sources: Sequence[str]) -> None:
        """Insert ordinary code cells, unrun, below the running one."""
        self.say("\n\n".join(sources))

    def insert_plans(self, names: Sequence[str]) -> None:
        """Insert the cells of the run's plans that have none yet."""
        self.insert([f"# {name}\n{self.run.plans[name].source}" for name in names])
