"""Refits week after week: what is kept, what is scored, and what a new kernel makes of it."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import load
from jupyter_dsagent.cli import main
from tests.notebook.kernel import started_kernel

COLUMNS = ["customer_id", "age", "spend", "city", "churn"]
FLAGS = "--target churn --budget 0 --folds 2 --repeats 1 --models linear"
PREDICT = "print(model.predict_proba(pd.read_csv('week4.csv'))[:5, 1].round(9).tolist())"


@pytest.fixture
def weeks(customers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    weeks = {n: customers(240 if n == 1 else 50 + 10 * n, seed=n)[COLUMNS] for n in (1, 2, 3, 4)}
    for number, rows in weeks.items():
        rows.to_csv(f"week{number}.csv", index=False)
    return weeks


def rows_of(run):
    return len(run.snapshot().source.frame)


def test_a_refit_cell_builds_on_earlier_weeks_and_run_all_repeats_it(weeks, tmp_path):
    def run_all(*cells):
        kernel.restart()
        kernel.run("%load_ext jupyter_dsagent\nimport pandas as pd")
        first = kernel.run(f"%%dsagent week1.csv {FLAGS}").text
        assert "data has changed" not in first
        kernel.run("%dsagent ensemble")
        return [first, *(kernel.run(cell).text for cell in cells)]

    week2, week3 = (f"%dsagent refit week{n}.csv --append" for n in (2, 3))
    with started_kernel(tmp_path) as kernel:
        _, one, told2, two = run_all(PREDICT, week2, PREDICT)
        first, told3, three = run_all(week3, PREDICT)
        assert "refitted on week2.csv" in first and "On 80 unseen rows" in told3
        assert "240 rows of week1.csv, 70 rows of week2.csv, 80 rows of week3.csv" in told3
        previous = PREDICT.replace("model", "previous_model")
        assert kernel.run(previous).text == two and len({one, two, three}) == 3
        assert "already" in kernel.run(week3).text
        assert [kernel.run(cell).text for cell in (previous, PREDICT)] == [two, three]

        assert run_all(PREDICT, week3, PREDICT)[1:] == [one, told3, three]
        kernel.run(f"%%dsagent week1.csv {FLAGS}")
        cells = (week2, PREDICT, week3, PREDICT)
        assert [kernel.run(cell).text for cell in cells] == [told2, two, told3, three]
        assert "240 rows of week1.csv, 80 rows of week3.csv." in kernel.run(f"{week3} --fresh").text


def test_a_file_that_grows_is_scored_by_last_week_s_model(weeks, tmp_path):
    with started_kernel(tmp_path) as kernel:
        kernel.run("%load_ext jupyter_dsagent\nimport pandas as pd")
        predictions = []
        for last in (1, 2, 3):
            pd.concat([weeks[n] for n in range(1, last + 1)]).to_csv("all.csv", index=False)
            kernel.run("rows = pd.read_csv('all.csv')")
            first = kernel.run(f"%%dsagent rows {FLAGS}").text
            kernel.run("%dsagent ensemble")
            told = kernel.run("%dsagent refit all.csv").text
            predictions.append(kernel.run(PREDICT).text)
            if last > 1:
                assert "data has changed" in first and f"On {len(weeks[last])} unseen rows" in told
                previous = kernel.run(PREDICT.replace("model", "previous_model")).text
                assert previous == predictions[-2] != predictions[-1]


def test_a_folder_keeps_few_tables_however_many_weeks_pass(linear_run, weeks, tmp_path):
    linear_run(weeks[1], "churn", workdir="work")
    for number in (2, 3, 4):
        done = load("work").refit(f"week{number}.csv", append=True)
    assert done.seen.endswith("70 rows of week2.csv, 80 rows of week3.csv, 90 rows of week4.csv")
    assert (rows_of(load("work")), len(list(tmp_path.glob("work/cache/*.inputs")))) == (480, 3)
    assert load("work").refit("week2.csv", append=True).is_repeat
    assert rows_of(load("work")) == 480
    assert not load("work").refit("week1.csv", fresh=True).is_repeat
    assert rows_of(load("work")) == 240


def test_a_known_id_with_other_values_is_not_unseen_and_replaces_its_row(linear_run, weeks):
    run = linear_run(weeks[1], "churn")
    revised = weeks[1][:100].assign(spend=7.0)
    with pytest.warns(UserWarning, match="In 100 rows, 'customer_id'"):
        done = run.refit(pd.concat([revised, weeks[2]]), append=True)
    assert (done.known_rows, done.scored_rows, rows_of(run)) == (100, 70, 310)
    assert run.snapshot().source.frame["spend"].eq(7).sum() == 100


def test_row_numbers_that_start_again_are_no_ids(linear_run, weeks):
    first, second = (weeks[n].assign(customer_id=lambda rows: rows.index + 1) for n in (1, 2))
    run = linear_run(first, "churn")
    assert run.task.ids == ("customer_id",)
    assert (run.refit(second, append=True).scored_rows, rows_of(run)) == (70, 310)


def test_few_rows_earn_a_caution_whose_remedy_works(linear_run, weeks):
    run = linear_run(weeks[1], "churn")
    before = run.model.predict_proba(weeks[4])
    with pytest.warns(UserWarning, match="only 70 rows.*append"):
        run.refit(weeks[2])
    assert np.allclose(run.refit(weeks[2]).previous.predict_proba(weeks[4]), before)
    assert (run.refit(weeks[2], append=True).scored_rows, rows_of(run)) == (70, 310)


def test_new_rows_join_in_the_spelling_of_the_old(linear_run, weeks):
    run = linear_run(weeks[1], "churn")
    shouted = weeks[2].assign(**{name: weeks[2][name].str.upper() for name in ("city", "churn")})
    assert run.refit(shouted.rename(columns=str.upper), append=True).scored_rows == 70
    frame = run.snapshot().source.frame
    assert (set(frame["city"]), set(frame["churn"])) == ({"Oslo", "Lima", "007"}, {"yes", "no"})


def test_each_workbook_is_read_from_the_run_s_sheet(linear_run, weeks):
    for number in (1, 2, 3):
        with pd.ExcelWriter(f"week{number}.xlsx") as book:
            weeks[4].to_excel(book, sheet_name="Draft", index=False)
            weeks[number].to_excel(book, sheet_name="Final", index=False)
    linear_run("week1.xlsx", "churn", sheet="Final", workdir="work")
    files = ("week2.xlsx", "week4.csv", "week3.xlsx")
    assert [load("work").refit(file, append=True).scored_rows for file in files] == [70, 90, 80]
    assert len(load("work").predict("week2.xlsx")) == load("work").check("week2.xlsx").rows == 70


def test_the_verdict_names_a_changed_base_rate(linear_run, customers, weeks, capsys):
    linear_run(customers(600), "churn", workdir="work")
    new = customers(400, seed=9)
    new.assign(churn=np.where(new["value"] > 85, "yes", "no")).to_csv("next.csv", index=False)
    assert main(["refit", "work", "next.csv"]) == 0
    told = capsys.readouterr().out
    assert "did not hold" in told and "is observed" in told and "within the expected" not in told


def test_the_export_in_the_work_folder_follows_a_refit(linear_run, weeks, tmp_path, capsys):
    run = linear_run(weeks[1], "churn", workdir="out")
    run.export("out")
    assert main(["refit", "out", "week2.csv", "--append"]) == 0
    subprocess.run([sys.executable, "out/predict.py", "week4.csv", "theirs.csv"], check=True)
    ours = load("out").predict("week4.csv")["churn_probability"]
    assert np.allclose(pd.read_csv("theirs.csv")["churn_probability"], ours, rtol=1e-9)

    (edited := tmp_path / "out/plans/preprocess/base.py").write_text("# mine")
    capsys.readouterr()
    assert main(["refit", "out", "week3.csv", "--append"]) == 0
    assert "still holds the earlier model" in capsys.readouterr().out
    assert edited.read_text() == "# mine"
