"""The HTML of the picker's rows. A row opens in the browser, with no call to the kernel."""

from collections.abc import Sequence
from html import escape

from ..outputs.cells.lines import as_in_cells
from ..outputs.markup.panel import STYLE, inline, wrap
from ..outputs.standings.ranking import Abbreviation, counts, figures, remark, row_time
from ..record.result import Entry
from ..record.snapshot import Snapshot

PICKER_STYLE = """<style>
.jp-OutputArea:has(.dsagent-picker:not(.jupyter-widgets-disconnected))
  .jp-OutputArea-child:has(.dsagent-ranking) { display: none; }
/* What holds one cell's outputs in VS Code, and in Colab. */
:is(.cell_container, #output-area):has(.dsagent-picker) .dsagent-ranking { display: none; }
.dsagent-picker.jupyter-widgets-disconnected > * { display: none; }
.dsagent-picker.jupyter-widgets-disconnected::before { font: inherit; padding: 0; opacity: .72;
  content: "The kernel has restarted. To tick paths, run the cells above and this one again."; }
.dsagent-picker { max-width: 68em; font-size: 13px; }
.dsagent-picker .widget-html, .dsagent-picker .widget-html-content { margin: 0; min-width: 0; }
.dsagent-picker .dsagent { color: var(--jp-widgets-color, inherit); }
.dsagent-row { border-top: 1px solid #8883; flex: none; }
.dsagent-row:hover { background: #8881; }
.dsagent-row > .widget-checkbox { width: 24px; height: 26px; flex: none; margin: 0; }
.dsagent-row > .widget-label { width: 40px; flex: none; margin: 0 4px 0 0; line-height: 26px;
  justify-content: end; font-weight: 600; color: var(--jp-brand-color1, #1976d2); height: 26px; }
.dsagent-row > .widget-html { flex: 1; height: auto; }
.dsagent-picker .head { display: flex; font-weight: 600; }
.dsagent-picker .head > span { flex: 0 0 68px; padding: 3px 4px 0 0; box-sizing: border-box;
  text-align: right; }
.dsagent-picker .dsagent .columns { display: flex; flex: 1; flex-wrap: wrap; gap: 0 12px;
  padding: 3px 0; margin: 0; font-variant-numeric: tabular-nums; }
.dsagent-picker .columns > * { flex: none; min-width: 62px; text-align: right; }
.dsagent-picker .columns > :first-child { min-width: 20px; }
.dsagent-picker .columns > :nth-last-child(-n + 2) { text-align: left; min-width: 74px; }
/* Where the row is narrow, the path takes a line of its own. */
.dsagent-picker .columns > :last-child { flex: 1 1 22em; min-width: 0; overflow-wrap: anywhere; }
.dsagent-picker .failed { color: var(--jp-error-color1, #d32f2f); }
.dsagent-picker .plans { margin: 2px 0 8px 36px; }
.dsagent-picker div.dsagent pre { line-height: 1.4; font-family: var(--jp-code-font-family); }
.dsagent-controls { flex-wrap: wrap; align-items: center; gap: 4px 14px; margin: 6px 0; }
.dsagent-controls > .widget-dropdown { width: 140px; margin: 0; }
.dsagent-controls > .widget-dropdown .widget-label { width: auto; }
.dsagent-controls > .widget-dropdown select { appearance: auto; background-image: none;
  padding: 0 4px; }
.dsagent-controls .jupyter-button { width: auto; }
.dsagent-controls .widget-toggle-buttons .widget-toggle-button { width: auto; margin: 0; }
.dsagent-controls .jupyter-button.mod-active { font-weight: 600;
  box-shadow: inset 0 -3px var(--jp-brand-color1, #1976d2); }
</style>"""


def header(snapshot: Snapshot, entries: Sequence[Entry]) -> str:
    titles = ("#", snapshot.table.metric.name, "spread", "time", "a row", "author", "path")
    columns = "".join(f"<span>{escape(title)}</span>" for title in titles)
    columns = f'<div class="columns">{columns}</div>'
    lead = f'<p class="lead">Ranking: {counts(entries)}</p>'
    return (
        STYLE + PICKER_STYLE + _part(f'{lead}<div class="head"><span>weight</span>{columns}</div>')
    )


def footer(short: Abbreviation) -> str:
    text = ". ".join(filter(None, (short.legend, "Click a row for its reasons and code.")))
    return _part(f'<p class="quiet">{escape(text)}</p>')


def row(snapshot: Snapshot, rank: int, entry: Entry, short: Abbreviation) -> str:
    score, spread, seconds = figures(snapshot, entry)
    standing = f"<b>{score}</b>" if score else f'<span class="{entry.status}">{entry.status}</span>'
    quiet = "".join(
        f'<span class="quiet">{text}</span>'
        for text in (spread, seconds, row_time(entry), entry.author)
    )
    said = as_in_cells(remark(snapshot, entry))
    why = said and f'<br><span class="quiet">{escape(said)}</span>'
    path = f"<span>{escape(short(entry.path))}{why}</span>"
    summary = f'<summary class="columns"><span class="quiet">{rank}</span>{standing}{quiet}{path}'
    details = f'<div class="plans">{_result(entry)}{_plans(snapshot, entry)}</div>'
    return _part(f"<details>{summary}</summary>{details}</details>")


def _result(entry: Entry) -> str:
    if (result := entry.result) is None:
        return ""
    if result.failure:
        return f"<pre>{escape(as_in_cells(result.failure))}</pre>"
    return (
        f'<p class="quiet">The fitted path takes {result.size / 1e6:,.1f} MB, and predicts 1,000 '
        f"rows in {result.predict_seconds:.2f} s, without <code>fit: once</code>.</p>"
    )


def _plans(snapshot: Snapshot, entry: Entry) -> str:
    plans = (snapshot.plans[name] for name in entry.path.names if name in snapshot.plans)
    return "".join(
        f"<details><summary><code>{escape(plan.name)}</code> "
        f"{escape(f'(from {plan.parent}) ' if plan.parent else '')}{inline(plan.summary)} "
        f'<span class="quiet">{inline(plan.reason.removeprefix(plan.summary))}</span></summary>'
        f"<pre>{escape(plan.source.rstrip())}</pre></details>"
        for plan in plans
    )


def _part(markup: str) -> str:
    return wrap(markup, style="")  # the header carries it, once
