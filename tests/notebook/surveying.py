"""A notebook in a real kernel, with the extension's part played in Python. A browser is slower."""

import itertools
import re
import uuid
from dataclasses import dataclass, field

from tests.notebook.kernel import FORGET_RUNS

OURS = re.compile(r"\s*%%?dsagent(\s|$)")
MAGICS = "get_ipython().magics_manager.registry['DSAgent']"


@dataclass
class Cell:
    source: str
    type: str = "code"
    written: str | None = None
    origin: str | None = None
    author: str | None = None
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


class SurveyingNotebook:
    def __init__(self, kernel, *sources):
        self.kernel, self.cells, self.seen = kernel, [Cell(source) for source in sources], None

    @property
    def sources(self):
        return [cell.source for cell in self.cells]

    @property
    def heads(self):
        return [source.partition("\n")[0] for source in self.sources]

    def cell(self, start):
        return next(cell for cell in self.cells if cell.source.startswith(start))

    def add(self, source, above=None):
        place = len(self.cells) if above is None else self.cells.index(self.cell(above))
        self.cells.insert(place, Cell(source))
        return self.cells[place]

    def delete(self, start):
        self.cells.remove(cell := self.cell(start))
        return cell

    def send(self, start):
        cell = start if isinstance(start, Cell) else self.cell(start)
        return self._execute(cell.source, cell.id, self._survey())

    def run(self, start):
        reply = self.send(start)
        assert not reply.failed, reply.text
        return reply.text

    def mistake(self, start):
        reply = self.send(start)
        assert reply.failed and "UsageError" in reply.text, reply.text
        return reply.text

    def run_all(self):
        """As in JupyterLab, every cell is queued up front, and an error ends the run."""
        survey, replies = self._survey(), []
        for source, cell_id in [(c.source, c.id) for c in self.cells if c.type == "code"]:
            replies.append(self._execute(source, cell_id, survey))
            if replies[-1].failed:
                break
        return replies

    def restart_and_run_all(self):
        self.kernel.run(f"{FORGET_RUNS}\nglobals().pop('model', None); del run")
        replies = self.run_all()
        assert not replies[-1].failed, replies[-1].text
        return "\n".join(reply.text for reply in replies)

    def pick(self, count):
        """Tick the top rows of the picker, and click its button."""
        picker = f"{MAGICS}.notebook._pickers['']"
        self._follow()
        self._execute(f"{picker}._top.value = 0; {picker}._top.value = {count}", None, None)
        self._execute(f"{picker}._write.click()", None, None)

    def _follow(self):
        self._execute(f"{MAGICS}.follow()", None, self._survey())

    def _survey(self):
        cells = [
            {"id": c.id, "source": c.source, "edited": c.source != c.written, "origin": c.origin}
            | {"author": c.author}
            for c in self.cells
            if c.type == "code" and OURS.match(c.source)
        ]
        return {"v": 1, "seen": self.seen, "stamps": 1, "follows": True, "cells": cells}

    def _execute(self, code, cell_id, survey):
        heard = []
        sent = {"cellId": cell_id} | ({"dsagent_live": survey} if survey else {})
        reply = self.kernel.send(code, lambda m: heard.append(m["content"].get("metadata")), **sent)
        said = list(filter(None, heard))
        to_run = [self._apply(each["dsagent"]) for each in said if "dsagent" in each]
        for cell in itertools.chain(*to_run):
            self.send(cell)
        if any("dsagent_ask" in each for each in said):
            self._follow()
        return reply

    def _apply(self, update):
        """Follows `apply` in labextension/src/cells.ts, and returns the cells to run."""
        self.seen, old, placed = update["id"], list(self.cells), []

        def find(pattern, kind="code"):
            found = (c for c in old if c.type == kind and pattern and re.search(pattern, c.source))
            return next((self.cells.index(cell) for cell in found), None)

        ids = [cell.id for cell in self.cells]
        cursor = ids.index(update["anchor"]) if update["anchor"] in ids else len(ids) - 1
        for write in update["cells"]:
            if (index := find(write["find"], write["type"])) is not None:
                cursor = index
                _rewrite(self.cells[cursor], write, update["origin"])
            elif write["source"] is not None:
                limit = find(update["above"])
                cursor = cursor + 1 if limit is None else min(cursor + 1, limit)
                new = Cell(write["source"], write["type"], write["source"], update["origin"])
                new.author = write.get("author")
                self.cells.insert(cursor, new)
            else:
                continue
            placed.append((self.cells[cursor], write["run"]))
        for cell in old if update["prune"] else ():
            is_spare = re.search(update["prune"], cell.source) and cell.source == cell.written
            if is_spare and cell not in [each for each, _ in placed]:
                self.cells.remove(cell)
        return [cell for cell, is_run in placed if is_run]


def _rewrite(cell, write, origin):
    if write["source"] is None:
        return
    is_edited, cell.origin = cell.source != cell.written, origin or cell.origin
    if write["force"]:
        cell.source = cell.source.partition("\n")[0] + "\n" + write["source"].partition("\n")[2]
    elif not is_edited:
        cell.source = cell.written = write["source"]
        cell.author = write.get("author")
    elif cell.source == write["replaces"]:
        cell.source = write["source"]
