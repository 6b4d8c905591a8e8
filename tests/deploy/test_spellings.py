"""What reading decided is part of the model, by whichever way it is asked."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import load, solve
from jupyter_dsagent.cli import main
from jupyter_dsagent.runtime.errors import PredictionNote

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(were converted|Read numbers|two ways|their unit)"
)

AS_TRAINED = {"tier": "Gold", "income": 7155.0, "mass": "12 kg", "day": "06/05/2024"}
OTHERWISE = {"TIER": "GOLD", " Income": "7.155", "mass": "12000 g", "Day": "2024-05-06"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("spellings"), np.random.default_rng(0)
    tier = random.choice(["Gold", "Silver", "Bronze"], 200)
    income, mass = random.uniform(1_000, 9_000, 200).round(2), random.integers(5, 90, 200)
    days = random.integers(0, 700, 200)
    table = {
        "tier": tier,
        "income": income,
        "mass": [f"{kilos} kg" for kilos in mass],
        "day": (pd.Timestamp("2023") + pd.to_timedelta(days, "D")).strftime("%d/%m/%Y"),
        "y": 100 * (tier == "Gold") + income / 50 + mass + days / 5,
    }
    pd.DataFrame(table).to_csv(folder / "train.csv", sep=";", decimal=",", index=False)
    pd.DataFrame([OTHERWISE]).to_csv(folder / "new.csv", sep=";", index=False)
    run = solve(folder / "train.csv", "y", budget=0, folds=2, workdir=folder / "work")
    return run, folder, run.model.predict(AS_TRAINED)[0]


@pytest.mark.parametrize("row", [OTHERWISE, pd.Series(OTHERWISE), pd.DataFrame([OTHERWISE])])
def test_in_python(trained, row):
    run, _, expected = trained
    assert run.model.predict(row).tolist() == run.predict(row)["y"].tolist() == [expected]


def test_each_value_matters_to_this_model(trained):
    run, _, expected = trained
    for change in ({"tier": "Silver"}, {"income": 7.155}, {"mass": "80 kg"}, {"day": None}):
        assert abs(run.model.predict(AS_TRAINED | change)[0] - expected) > 5


def test_on_the_command_line_and_in_the_export(trained):
    run, folder, expected = trained
    new, out, exported = (str(folder / name) for name in ("new.csv", "out.csv", "exported.csv"))
    assert main(["predict", str(folder / "work"), new, "--out", out]) == 0
    assert load(folder / "work").model.predict(OTHERWISE)[0] == pytest.approx(expected)
    run.export(folder / "export")
    subprocess.run([sys.executable, folder / "export" / "predict.py", new, exported], check=True)
    for file in (out, exported):
        assert pd.read_csv(file)["y"].tolist() == [pytest.approx(expected)]


def test_the_export_trains_again_on_rows_in_another_spelling(trained, tmp_path):
    run, folder, expected = trained
    rows = pd.read_csv(folder / "train.csv", sep=";", decimal=",")
    grams = rows["mass"].str.replace(" kg", "000 g")
    rows.assign(mass=grams, tier=rows["tier"].str.upper()).to_csv(tmp_path / "t.csv", index=False)
    run.export(tmp_path / "export")
    subprocess.run([sys.executable, tmp_path / "export/train.py", tmp_path / "t.csv"], check=True)
    model = pickle.loads((tmp_path / "export/model.pkl").read_bytes())
    assert model.predict(AS_TRAINED)[0] == pytest.approx(expected)


def test_one_unseen_level_is_named(trained):
    with pytest.warns(PredictionNote, match="'tier', 1 of 1 values, such as 'Iron', were not seen"):
        trained[0].model.predict(AS_TRAINED | {"tier": "Iron"})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spelling", [lambda days: days, lambda days: days.astype(str)])
def test_real_and_iso_dates_are_no_drift(trained, spelling):
    run, folder, _ = trained
    rows = pd.read_csv(folder / "train.csv", sep=";", decimal=",")
    dated = rows.assign(day=spelling(pd.to_datetime(rows["day"], dayfirst=True)))
    assert run.predict(dated)["y"].equals(run.predict(rows)["y"])
