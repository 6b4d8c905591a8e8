"""A command's output, built once and rendered as text or as HTML. All escaping happens here."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

Tone = Literal["plain", "lead", "quiet", "warning"]
WITHHELD = "(A part that may show single rows is withheld. The user can allow it: --share rows.)"

# Colours are JupyterLab's where it defines them, and otherwise suit a light or a dark page.
STYLE = """<style>
.dsagent { font: 13px/1.5 var(--jp-ui-font-family, system-ui, sans-serif); max-width: 68em; }
div.dsagent p { margin: 0 0 5px; white-space: pre-wrap; text-align: left; }
.dsagent .lead { font-weight: 600; font-size: 14px; }
.dsagent .quiet { opacity: .72; }
div.dsagent p.warning { border-left: 3px solid #e08a00; padding: 2px 8px; background: #e08a001f; }
div.dsagent code { font-size: 12px; padding: 1px 3px; background: #8882; color: inherit; }
div.dsagent p code { display: inline-block; }
div.dsagent pre { font-size: 12px; margin: 2px 0 8px !important; padding: 6px 10px !important;
  background: #8881 !important; border-radius: 3px; overflow-x: auto; color: inherit;
  word-break: normal; }
div.dsagent table { margin: 6px 0 10px; table-layout: auto; border-collapse: collapse; }
div.dsagent table tbody tr:nth-child(n) { background: none; border-top: 1px solid #8883; }
div.dsagent table :is(th, td) { padding: 3px 16px 3px 0; vertical-align: top; }
div.dsagent table .text { text-align: left !important; }
div.dsagent table .number { text-align: right !important; white-space: nowrap; }
div.dsagent summary { cursor: pointer; margin-bottom: 5px; }
/* With no kernel, the picker below a saved ranking is only an error message. */
.jp-OutputArea:has(.dsagent-ranking) .jp-OutputArea-output.jupyter-widgets:not(:has(*)) {
  display: none; }
</style>"""


def inline(text: str) -> str:
    """Escape text for HTML, setting `this` in code type."""
    return re.sub(r"`([^`\n]+)`", r"<code>\1</code>", html.escape(text))


def wrap(markup: str, css_class: str = "", style: str = STYLE) -> str:
    # MathJax would otherwise read the text between two $ signs as a formula.
    classes = f"dsagent mathjax_ignore tex2jax_ignore {css_class}".strip()
    return f'{style}<div class="{classes}">{markup}</div>'


@dataclass
class Panel:
    css_class: str = ""
    _texts: list[str] = field(default_factory=list)
    _markup: list[str] = field(default_factory=list)
    # For scripts, which should not have to read them out of the text.
    warnings: list[str] = field(default_factory=list)
    tables: list[dict[str, list]] = field(default_factory=list)
    _of_rows: dict[int, bool] = field(default_factory=dict)  # by a table's place in `_texts`

    @property
    def text(self) -> str:
        return "\n".join(self._texts).strip("\n").replace("\n\n\n", "\n\n")

    def text_without_rows(self, other_tables: bool) -> str:
        """The text for a reader who may see no single rows, and perhaps no table at all."""
        hidden = {at for at, of_rows in self._of_rows.items() if of_rows or not other_tables}
        texts = [WITHHELD if at in hidden else text for at, text in enumerate(self._texts)]
        return Panel(_texts=texts).text

    @property
    def html(self) -> str:
        return wrap("".join(self._markup), self.css_class)

    def line(self, text: str, tone: Tone = "plain") -> "Panel":
        prefix = "! " if tone == "warning" else ""
        self.warnings += [text] if tone == "warning" else []
        return self._add(prefix + text, f'<p class="{tone}">{inline(text)}</p>')

    def about_rows(self) -> "Panel":
        """Mark what was last added as telling of single rows."""
        self._of_rows[len(self._texts) - 1] = True
        return self

    def code(self, source: str) -> "Panel":
        return self._add(source.rstrip(), f"<pre>{html.escape(source.rstrip())}</pre>")

    def folded(self, title: str, inner: "Panel") -> "Panel":
        """Add what few will want to read: closed in HTML, and left out of the text."""
        markup = "".join(inner._markup)
        self._markup.append(f"<details><summary>{inline(title)}</summary>{markup}</details>")
        return self

    def table(
        self,
        header: Sequence[str],
        rows: Sequence[Sequence[str]],
        numbers: Sequence[str] = (),
        of_rows: bool = False,
    ) -> "Panel":
        """Add a table, with `numbers` aligned to the right. `of_rows`: it tells of single rows."""
        self._of_rows[len(self._texts)] = of_rows
        self.tables.append({"header": list(header), "rows": [list(row) for row in rows]})
        right = [name in numbers for name in header]
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        lines = [_padded(row, widths, right) for row in (header, *rows)]
        head = _row("th", header, right) if any(header) else ""
        body = "".join(_row("td", row, right) for row in rows)
        return self._add(
            "\n" + "\n".join(filter(None, lines)) + "\n",
            f"<table><thead>{head}</thead><tbody>{body}</tbody></table>",
        )

    def _add(self, text: str, markup: str) -> "Panel":
        self._texts.append(text)
        self._markup.append(markup)
        return self


def _padded(row: Sequence[str], widths: Sequence[int], right: Sequence[bool]) -> str:
    cells = zip(row, widths, right, strict=True)
    return "  ".join(text.rjust(n) if r else text.ljust(n) for text, n, r in cells).rstrip()


def _row(tag: str, row: Sequence[str], right: Sequence[bool]) -> str:
    cells = (
        f'<{tag} class="{"number" if is_number else "text"}">{inline(text)}</{tag}>'
        for text, is_number in zip(row, right, strict=True)
    )
    return f"<tr>{''.join(cells)}</tr>"
