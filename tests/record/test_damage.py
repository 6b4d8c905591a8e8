"""A damaged journal gives the same model or a refusal, and never one from an earlier draft."""

import pytest

from jupyter_dsagent import DSAgentError, load, solve
from tests.llm.test_planning import loans

# What stands in the place of a line. After a cut, the later lines are gone too.
DAMAGE = {
    "a changed byte": lambda line: line[:-9] + b"#" + line[-8:],
    "a changed signature": lambda line: line.replace(b'"hmac": "', b'"hmac": "0'),
    "zeros": lambda line: bytes(50) + b"\n",
    "a lost line": lambda line: b"",
    "a cut": lambda line: line[:200],
}
ROWS = loans().drop(columns="holder")


def definition(run):
    return run.task, run.plans, run.state.ensemble_cell


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    run = solve(ROWS, "late", budget=0, folds=2, repeats=1, workdir=folder)
    run.plan("features/ratio", 'def step(X):\n    return X.assign(r=X["debt"] - X["income"])')
    run.ensemble("preprocess/base > features/ratio > model/base")
    run.plan("features/ratio", 'def step(X):\n    return X.assign(r=X["debt"] / X["income"])')
    return folder, run.model.predict_proba(ROWS)


@pytest.mark.parametrize("damage", DAMAGE)
def test_any_line_can_be_lost(work, damage):
    folder, expected = work
    journal = folder / "journal.jsonl"
    whole = journal.read_bytes()
    lines, kept = (
        whole.splitlines(keepends=True),
        {f: f.read_bytes() for f in folder.glob("cache/*.run")},
    )
    sound = definition(load(folder))
    last_plan = max(at for at, line in enumerate(lines) if b'"type": "plan"' in line)
    for at in range(damage == "a cut", len(lines)):
        rest = [] if damage == "a cut" else lines[at + 1 :]
        journal.write_bytes(b"".join([*lines[:at], DAMAGE[damage](lines[at]), *rest]))
        try:
            run = load(folder)
            assert definition(run) == sound, lines[at]
            assert at != last_plan or (run.model.predict_proba(ROWS) == expected).all()
        finally:
            journal.write_bytes(whole)
            for file, content in kept.items():
                file.write_bytes(content)


def test_it_is_unclear_which_run_wrote_a_damaged_last_line(tmp_path):
    for target in ("late", "creed"):
        solve(ROWS, target, budget=0, folds=2, repeats=1, workdir=tmp_path)
    with (tmp_path / "journal.jsonl").open("ab") as journal:
        journal.write(bytes(50) + b"\n")
    with pytest.raises(DSAgentError, match="damaged"):
        load(tmp_path)
