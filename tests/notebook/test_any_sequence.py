"""Whatever a user does in a notebook, `model` is a fresh fit of the cells as they stand."""

import random
import re

import pytest

from tests.notebook.kernel import FIRST
from tests.notebook.surveying import SurveyingNotebook

PLAN, ENSEMBLE, PICK = "%%dsagent plan ", "%%dsagent ensemble", "%dsagent pick"
STEPS = [f'def step(X):\n    return X.assign(rest{n}=X["code"] % {n})' for n in (2, 3, 5)]
NAMES = ["features/one", "features/two", "features/three"]
# The texts of the cells, fitted on the model's own folds by code that knows nothing of a run.
REFERENCE = """
from sklearn.base import clone
from jupyter_dsagent.runtime.cells import Cell
paths = [[Cell(cell.name, texts[cell.name]) for cell in path] for path in model.paths]
fresh = clone(model).set_params(paths=paths).fit(df, df["bought"])
print(np.allclose(fresh.predict_proba(df), model.predict_proba(df)))"""


class User:
    def __init__(self, kernel, seed):
        self.kernel, self.random = kernel, random.Random(seed)
        self.notebook = SurveyingNotebook(kernel, f"{FIRST} --pause")
        self.deleted = []
        self.notebook.run(FIRST)

    @property
    def texts(self):
        cells = (source.partition("\n") for source in self.notebook.sources)
        return {head.removeprefix(PLAN): body for head, _, body in cells if head.startswith(PLAN)}

    @property
    def has_ensemble(self):
        return ENSEMBLE in self.notebook.heads

    def some_plan(self, exists):
        names = [name for name in NAMES if (name in self.texts) == exists]
        return self.random.choice(names) if names else None

    def write_a_plan(self):
        source = f"{PLAN}{(name := self.random.choice(NAMES))}\n{self.random.choice(STEPS)}"
        if name in self.texts:
            self.notebook.cell(f"{PLAN}{name}\n").source = source
        else:
            self.notebook.add(source, above=PICK if self.has_ensemble else None)
        if self.random.random() < 0.7:
            self.notebook.run(source)

    def delete_a_plan(self):
        if name := self.some_plan(exists=True):
            self.deleted.append((name, self.notebook.delete(f"{PLAN}{name}\n")))

    def undo(self):
        if self.deleted and (last := self.deleted.pop())[0] not in self.texts:
            self.notebook.cells.insert(3, last[1])

    def rename_a_plan(self):
        if (old := self.some_plan(exists=True)) and (new := self.some_plan(exists=False)):
            cell = self.notebook.cell(f"{PLAN}{old}\n")
            cell.source = cell.source.replace(old, new, 1)

    def ask_for_a_template(self):
        if name := self.some_plan(exists=False):
            self.notebook.run(self.notebook.add(f"%dsagent new {name}"))

    def add_to_every_path(self):
        if self.has_ensemble and (name := self.some_plan(exists=True)):
            self.notebook.run(self.notebook.add(f"%dsagent ensemble --add {name}"))

    def pick(self):
        if self.has_ensemble:
            self.notebook.pick(self.random.randint(1, 2))

    def go_on(self):
        if not self.has_ensemble:
            self.notebook.run([h for h in self.notebook.heads if h.startswith("%dsagent next")][-1])

    def restart(self):
        if self.has_ensemble:
            sources = self.notebook.sources
            self.notebook.restart_and_run_all()
            assert self.notebook.sources == sources

    def check(self):
        """Return to a notebook that runs, by the remedy that the product names."""
        if not self.has_ensemble:
            return
        sources, named = self.notebook.sources, self.named
        if not named <= self.texts.keys():
            assert "deleted or renamed" in self.notebook.mistake(ENSEMBLE)
            assert self.notebook.sources == sources
            self.notebook.pick(2)
        self.notebook.run(ENSEMBLE)
        used = self.kernel.value("{cell.name for path in model.paths for cell in path}")
        assert used <= self.named <= self.texts.keys()
        assert self.kernel.value("set(run.plans)") & {*NAMES} == self.texts.keys() & {*NAMES}
        assert self.kernel.run(f"texts = {self.texts!r}{REFERENCE}").text.strip() == "True"

    @property
    def named(self):
        lines = self.notebook.cell(ENSEMBLE).source.splitlines()[1:]
        return {name for line in lines for name in re.findall(r"\w+/\w+", line.partition("#")[0])}


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_any_sequence_in_a_notebook(kernel, seed):
    user = User(kernel, seed)
    edits = [user.write_a_plan, user.delete_a_plan, user.rename_a_plan, user.ask_for_a_template]
    others = [user.write_a_plan, user.undo, user.add_to_every_path, user.pick, user.restart]
    while not user.has_ensemble:
        for action in (user.write_a_plan, user.random.choice(edits), user.go_on):
            action()
    for _ in range(2):
        for action in user.random.sample([*edits, *others], len(edits) + len(others)):
            user.check()
            action()
    user.check()
