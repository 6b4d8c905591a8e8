"""Have a released commit write one of each thing that users keep, and pack them into an archive.

    PYTHONPATH=tests/llm:tests/notebook python tests/released/make_samples.py COMMIT

The notebook is written in a real JupyterLab, and the language model is a script on loopback.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

import browser
import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright
from server import by_title, fenced, serving

HERE = Path(__file__).parent
# Pickles hold the paths of code and data, so both go under a name that says nothing.
HOME = Path(tempfile.gettempdir(), "dsagent-sample")
LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "lightgbm", "skrub", "cloudpickle")

SETUP = """%load_ext jupyter_dsagent
import pandas as pd
loans, new = pd.read_csv("loans.csv"), pd.read_csv("new.csv")
LIMIT = 40
def is_large(income):
    return income > LIMIT"""
FIRST = (
    "%%dsagent loans --target late --llm scripted --knowledge knowledge --budget 600 --folds 2 "
    "--repeats 1 --models linear --alternatives 2 --skip preprocess --skip tune --jobs 1\n"
    "Predict which loans are repaid late."
)
BASE, ENSEMBLE = "%%dsagent plan preprocess/base", "%%dsagent ensemble"
EDIT = f"""{BASE}
def step(X):
    return X.assign(income=X["income"].clip(upper=300), opened=pd.to_datetime(X["opened"]))"""
OWN_CELLS = (
    """%%dsagent plan features/large
def step(X):
    return X.assign(large=is_large(X["income"]).astype(int))""",
    """%%dsagent plan model/trees
from lightgbm import LGBMClassifier
from skrub import tabular_pipeline
step = tabular_pipeline(LGBMClassifier(n_estimators=15, verbose=-1))""",
    """%%dsagent plan tune/trees
def space(trial):
    return {"num_leaves": trial.suggest_int("num_leaves", 2, 5)}""",
)
CHOSEN = f"""{ENSEMBLE}
preprocess/base > features/ratio > features/large > model/trees > tune/trees
preprocess/base > features/ratio > model/base
finish: equal"""
PREDICT = "print(model.predict_proba(new)[:, 1].tolist())"
REPLIES = {
    "Plan the features": json.dumps(
        {"plans": [{"name": "ratio", "what": "Debt over income", "why": "It", "suits": "loans"}]}
    ),
    "Code features/ratio": fenced(
        'def step(X):\n    return X.assign(ratio=X["debt"] / X["income"])'
    ),
    "Understand": '{"settings": []}',
}
HELPER = '''def headroom(income, debt):
    """What is left of the income."""
    return income - debt
'''
# What the release itself reads back from a work folder.
DESCRIBE = """import json, sys, pandas as pd, jupyter_dsagent
run = jupyter_dsagent.load(sys.argv[1])
board = run.leaderboard
print(json.dumps({
    "predictions": run.predict(sys.argv[2]).to_dict("list"),
    "plans": {name: [plan.author, plan.source] for name, plan in run.plans.items()},
    "paths": board["path"].tolist(),
    "scores": board.dropna(subset="score").set_index("path")["score"].to_dict(),
    "estimate": vars(run.estimate),
    "rows": len(run.input("preprocess/base")),
}))"""


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    income, ratio = rng.lognormal(3, 1, rows).round(2), rng.uniform(0.5, 1.5, rows)
    region = rng.choice(["north", "süd", "east"], rows)
    risk = ratio + 0.1 * (region == "north") + rng.normal(0, 0.15, rows)
    return pd.DataFrame(
        {
            "loan_id": [f"L{seed}{row:03}" for row in range(rows)],
            "income": np.where(rng.random(rows) < 0.03, np.nan, income),
            "debt": (income * ratio).round(2),
            "region": region,
            "opened": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, rows), "D"),
            "late": np.where(risk > 1.1, "yes", "no"),
        }
    )


def write_notebook(home, root):
    """A search, an edit, own plans, a tune cell, a choice, a remembered plan and a refit."""
    with (
        serving(by_title(REPLIES)),
        browser.jupyter_server(home) as server,
        sync_playwright() as playwright,
    ):
        for name, rows, seed in (("loans", 240, 1), ("week2", 80, 2), ("new", 20, 3)):
            loans(rows, seed).to_csv(root / f"{name}.csv", index=False)
        (root / "knowledge").mkdir()
        (root / "knowledge" / "lending.py").write_text(HELPER)
        (root / "knowledge" / "notes.md").write_text("# Loans\n\nDebt matters beside income.\n")
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        notebook = server.open(chromium.new_page(), "loans.ipynb", [SETUP, FIRST])
        notebook.run_all()
        notebook.wait_until_idle()
        notebook.edit(BASE, EDIT)
        notebook.run(BASE)
        for source in OWN_CELLS:
            notebook.select("%dsagent pick")
            notebook.command("notebook:insert-cell-above")
            active = f"{notebook.PANEL}.content.activeCell.model.sharedModel"
            notebook.page.evaluate(f"source => {active}.setSource(source)", source)
            notebook.run(source)
        notebook.edit(ENSEMBLE, CHOSEN)
        notebook.run(ENSEMBLE)
        remember = "%dsagent remember features/ratio"
        for source in (remember, PREDICT, "%dsagent refit week2.csv --append", f"{PREDICT} # now"):
            notebook.append(source)
            notebook.run_last()
        notebook.delete(remember)
        shown = json.dumps([cell.get("outputs") for cell in notebook.save().cells])
        assert not re.search("Error|evalue", shown), shown[-2000:]
    shutil.rmtree(root / ".ipynb_checkpoints", ignore_errors=True)


def write_terminal_run(root):
    """A competition folder's run from the command line, whose work folder is an export too."""
    (contest := root / "contest").mkdir()
    train, test = (loans(*each).drop(columns="late") for each in ((200, 4), (20, 5)))
    train.to_csv(contest / "train.csv", index=False)
    test.drop(columns="debt").to_csv(contest / "test.csv", index=False)
    test[["loan_id"]].assign(debt=0.5).to_csv(contest / "sample_submission.csv", index=False)
    flags = "--out out --budget 0 --folds 2 --repeats 1 --metric mae --ignore opened --jobs 1"
    python(
        root, "-c", "from jupyter_dsagent.cli import main; main()", "run", "contest", *flags.split()
    )
    (root / "out" / "report.html").unlink()


def python(folder, *arguments):
    return subprocess.check_output([sys.executable, *arguments], cwd=folder, text=True)


def anonymous(member):
    if "__pycache__" in member.name:
        return None
    member.uname = member.gname = ""
    return member


def hide_interpreter(root):
    """Pickled code names its files. A name of equal length leaves the pickle sound."""
    for file in root.rglob("*.pkl"):
        for prefix in (sys.prefix.encode(), sys.base_prefix.encode()):
            file.write_bytes(file.read_bytes().replace(prefix, b"python".ljust(len(prefix), b"_")))


def main(commit):
    (code := HOME / "code").mkdir(parents=True)
    try:
        tar = subprocess.check_output(["git", "archive", commit], cwd=HERE.parents[1])
        subprocess.run(["tar", "x"], input=tar, cwd=code, check=True)
        browser.BUILD = code / "labextension" / "dist"
        (key := HOME / "signing.key").write_text("a key for these samples alone")
        os.environ.update(PYTHONPATH=str(code), DSAGENT_KEY_FILE=str(key))
        root = HOME / "notebooks"
        write_notebook(HOME, root)
        write_terminal_run(root)
        hide_interpreter(root)
        expected = {
            "python": sys.version_info[:2],
            "libraries": {name: version(name) for name in LIBRARIES},
            ".dsagent": json.loads(python(root, "-c", DESCRIBE, ".dsagent", "new.csv")),
            "out": json.loads(python(root, "-c", DESCRIBE, "out", "contest/test.csv")),
        }
        (root / "expected.json").write_text(json.dumps(expected, indent=1))
        shutil.copy(key, root)
        with tarfile.open(HERE / f"{commit}.tar.xz", "w:xz") as archive:
            archive.add(root, ".", filter=anonymous)
    finally:
        shutil.rmtree(HOME)


if __name__ == "__main__":
    main(sys.argv[1])
