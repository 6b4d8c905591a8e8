"""A longer output with headings and charts, as text, HTML or Markdown."""

import base64
import html
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import quote

from ...runtime.errors import DSAgentError
from ...runtime.writing import Spared, write_files
from .labels import spaced
from .panel import Panel, Tone

DOCUMENT = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
</head>
<body>{body}</body>
</html>
"""
CODE_SPAN = re.compile(r"(`[^`\n]+`)")
QUOTED = re.compile(r"(?<!\w)'[^'\n]*'")
# An underscore inside a word, and a sign in the middle of a line, mean nothing in Markdown.
MARKUP = re.compile(r"[\\`*\[\]<&$~#]|(?<![^\W_])_|_(?![^\W_])|^[-+>=](?!\d)")
LIST_NUMBER = re.compile(r"^(\d+)([.)])(?!\S)")


@dataclass(frozen=True)
class Chart:
    caption: str
    data: bytes = field(repr=False)
    suffix: str = "svg"

    @property
    def uri(self) -> str:
        subtype = "svg+xml" if self.suffix == "svg" else self.suffix
        return f"data:image/{subtype};base64,{base64.b64encode(self.data).decode()}"


@dataclass(repr=False)
class Page(Panel):
    """Shows as HTML in a notebook, and prints as text without its charts."""

    spared: Spared = field(default_factory=Spared)  # what saving it must not replace
    _markdown: list[str | Chart] = field(default_factory=list)
    _embedded: str = ""

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return self.html

    @property
    def html(self) -> str:
        return super().html + self._embedded

    def save(self, file: Path) -> Path:
        """Write one HTML file, or Markdown with its charts in a folder beside it."""
        check_page_path(file)
        files = (
            self._markdown_files(file) if file.suffix.lower() == ".md" else self._html_file(file)
        )
        write_files(files, self.spared)
        return file

    def markdown(self, charts: str) -> tuple[str, dict[str, bytes]]:
        """Return the text, and the files that it expects in the folder `charts` beside it."""
        parts, files = [], dict[str, bytes]()
        for part in self._markdown:
            if isinstance(part, Chart):
                name = f"{charts}/{len(files) + 1}.{part.suffix}"
                files[name] = part.data
                part = f"![{_escaped(part.caption)}]({quote(name)})"
            parts.append(part)
        return "\n\n".join(parts), files

    def heading(self, text: str, level: int = 3) -> Self:
        self._markdown.append(f"{'#' * level} {_escaped(text)}")
        self._add(f"\n{text}\n{'-' * len(text)}", f"<h{level}>{html.escape(text)}</h{level}>")
        return self

    def chart(self, chart: Chart, text: str = "") -> Self:
        """Add a chart, and the text that stands for it where there are no pictures."""
        self._markdown.append(chart)
        caption = html.escape(chart.caption)
        image = f'<img src="{chart.uri}" alt="{caption}" style="max-width: 100%">'
        self._add(text or f"[Chart: {chart.caption}]", f"<p>{image}</p>")
        return self

    def embed(self, markup: str) -> Self:
        """Put HTML that a library has made at the end, out of reach of our styles."""
        self._embedded += markup
        return self

    def line(self, text: str, tone: Tone = "plain") -> Self:
        form = {"lead": "**{}**", "warning": "> {}"}.get(tone, "{}")
        self._markdown += [
            form.format(_escaped(part)) for part in text.splitlines() if part.strip()
        ]
        super().line(text, tone)
        return self

    def code(self, source: str) -> Self:
        self._markdown.append(fenced(source))
        super().code(source)
        return self

    def table(
        self,
        header: Sequence[str],
        rows: Sequence[Sequence[str]],
        numbers: Sequence[str] = (),
        of_rows: bool = False,
    ) -> Self:
        lines = [[markdown_cell(cell) for cell in row] for row in (header, *rows)]
        lines.insert(1, ["--:" if name in numbers else ":--" for name in header])
        self._markdown.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
        super().table(header, rows, numbers, of_rows)
        return self

    def _html_file(self, file: Path) -> dict[Path, bytes]:
        title = html.escape(self.text.partition("\n")[0])
        style = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
        return {file: DOCUMENT.format(title=title, style=style, body=self.html).encode()}

    def _markdown_files(self, file: Path) -> dict[Path, bytes]:
        text, charts = self.markdown(f"{file.stem}_charts")
        files = {file.parent / name: data for name, data in charts.items()}
        return files | {file: f"{text}\n".encode()}


def check_page_path(file: Path) -> None:
    if file.suffix.lower() not in (".html", ".htm", ".md"):
        raise DSAgentError(f"{file} is neither HTML nor Markdown. End its name in .html or .md.")


def fenced(source: str) -> str:
    """Write Python as a Markdown block, whose fence is longer than any in the source."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", source)), default=0))
    return f"{fence}python\n{source.rstrip()}\n{fence}"


def markdown_cell(text: object) -> str:
    """Escape text that may stand in a table."""
    return _escaped(str(text)).replace("|", r"\|")


def _escaped(text: str) -> str:
    """Keep text as text in Markdown, apart from `code`."""
    # A quoted name keeps its repeated spaces, which may be all that tells it from another.
    text = QUOTED.sub(lambda name: spaced(name[0]), text)
    parts = CODE_SPAN.split(" ".join(text.split()))
    parts[::2] = [MARKUP.sub(r"\\\g<0>", part) for part in parts[::2]]
    return LIST_NUMBER.sub(r"\1\\\2", "".join(parts))
