import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.cli import main
from jupyter_dsagent.intake.instructions import FAMILIES
from jupyter_dsagent.intake.understanding import understand
from jupyter_dsagent.intake.words import metrics_named
from jupyter_dsagent.planners.recipes.models.catalog import RECIPES
from jupyter_dsagent.settings import Options
from jupyter_dsagent.tables.competition import load_data


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    numbers = ("SalePrice", "list price", "age", "height_cm", "weight_kg", "days_on_market", "a")
    return pd.DataFrame({name: 1 + rng.random(120) for name in numbers}).assign(
        customer=[f"C{i}" for i in range(120)],
        house=rng.choice(["flat", "villa", "hut"], 120),
        Churn=rng.choice(["stay", "go"], 120, p=[0.7, 0.3]),
        Survived=rng.integers(2, size=120),
        stars=rng.integers(1, 6, size=120),
    )


def ask(frame, words="", target=(), **options):
    return understand(load_data(frame), target, words, Options(**options))


@pytest.mark.parametrize(
    ("words", "target"),
    [
        ("Predict who survived. The competition is scored on accuracy.", ["Survived"]),
        ("predict survival from age and house", ["Survived"]),
        ("Predict the sale price of a house.", ["SalePrice"]),
        ("Predict whether a customer will churn", ["Churn"]),
        ("Which customers churned?", ["Churn"]),
        ("Use age to predict churn.", ["Churn"]),
        ("Churn prediction using age and stars", ["Churn"]),
        ("Age is in years. The target is `list price`.", ["list price"]),
        ("age is the target", ["age"]),
        ("Forecast days on market for each house", ["days_on_market"]),
        ("Estimate each person's height", ["height_cm"]),
        ("Predict height_cm and weight_kg.", ["height_cm", "weight_kg"]),
        ("Predict churn and ignore age", ["Churn"]),
        ("Predict 'a'", ["a"]),
    ],
)
def test_the_target_comes_from_words(frame, words, target):
    assert list(ask(frame, words).task.target) == target


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("Predict the price.", "Which column is the target: 'SalePrice', 'list price'"),
        ("Predict the weather from age.", "name no column to predict"),
        ("Predict the weather. Ignore age.", "name no column to predict"),
        ("", "No target is named"),
        ("Predict churn. Report AUC or accuracy.", "Which metric"),
    ],
)
def test_it_asks_rather_than_guesses(frame, words, message):
    with pytest.raises(DSAgentError, match=message):
        ask(frame, words)


@pytest.mark.parametrize(
    ("words", "metric"),
    [
        ("scored on the area under the ROC curve", ["roc_auc"]),
        ("Use ROC-AUC, not accuracy.", ["roc_auc"]),
        ("balanced accuracy matters", ["balanced_accuracy"]),
        ("Macro-averaged F1 score", ["f1_macro"]),
        ("Root-Mean-Squared-Error (RMSE) between the logarithms of the prices", ["rmsle"]),
        ("minimise multi-class log loss", ["log_loss"]),
        ("R² please", ["r2"]),
        ("optimise neg_median_absolute_error", ["median_absolute_error"]),
        ("recall is a column here", []),
        ("Predict it accurately, with L2 regularisation", []),
    ],
)
def test_the_metric_comes_from_words(words, metric):
    assert metrics_named(words, ["recall"]) == metric


@pytest.mark.parametrize(
    ("target", "options", "kind", "positive"),
    [
        ("Churn", {}, "binary", "go"),
        ("Survived", {}, "binary", 1),
        ("Survived", {"positive": "0"}, "binary", 0),
        ("stars", {}, "multiclass", None),
        ("stars", {"metric": "mae"}, "regression", None),
        ("stars", {"kind": "regression"}, "regression", None),
        ("age", {}, "regression", None),
        (["Churn", "Survived"], {}, "multilabel", None),
    ],
)
def test_kind_and_positive_class(frame, target, options, kind, positive):
    task = ask(frame, target=[target] if isinstance(target, str) else target, **options).task
    assert (task.kind, task.positive) == (kind, positive)


@pytest.mark.parametrize(
    ("sentence", "flag", "options"),
    [
        ("Don't use the list price", "--ignore 'list price'", {"ignore": "list price"}),
        ("Leave out age and stars", "--ignore age --ignore stars", {"ignore": ["age", "stars"]}),
        ("Keep the customer column", "--keep customer", {"keep": "customer"}),
        ("Only use XGBoost", "--models xgboost", {"models": "xgboost"}),
        ("Treat stay as the positive class", "--positive stay", {"positive": "stay"}),
        ("Group the folds by house", "--group house", {"group": "house"}),
        ("Use 3-fold cross-validation", "--folds 3", {"folds": 3}),
        ("Hold out 20% of the rows", "--holdout 0.2", {"holdout": 0.2}),
        ("Finish within 2 minutes", "--budget 120", {"budget": 120}),
    ],
)
def test_an_instruction_is_quoted_until_a_flag_carries_it_out(frame, sentence, flag, options):
    def remarks(**flags):
        findings = ask(frame, f"Predict churn. {sentence}.", **flags).findings
        return [finding.message for finding in findings if finding.kind == "instruction"]

    assert remarks() == [f'Not acted on: "{sentence}". To ask for that, use `{flag}`.']
    assert remarks(**options) == []


def test_flags_win_and_say_so(frame):
    words = "Predict age. Score by MAE. Make it simple. Treat it as regression. Rows are homes."
    understood = ask(frame, words, ["stars"], metric="log_loss")
    assert (understood.task.target, understood.task.metric) == (("stars",), "log_loss")
    remarks = [finding.message for finding in understood.findings if finding.kind == "instruction"]
    remedies = ["--target age", "--metric mae", "No flag", "--kind regression"]
    assert all(remedy in remark for remedy, remark in zip(remedies, remarks, strict=True))


def test_words_know_every_family_of_models():
    assert set(FAMILIES) == {recipe.family for recipe in RECIPES}


def test_an_unknown_family_of_models_is_refused(frame):
    with pytest.raises(DSAgentError, match="Did you mean 'xgboost'"):
        ask(frame, "Predict churn", models="xgbost")


@pytest.fixture
def competition(frame, tmp_path):
    rows = frame[["customer", "age", "stars", "house", "Churn"]]
    rows.to_csv(tmp_path / "train.csv", index=False)
    test = rows.drop(columns=["Churn", "house"]).assign(age=rows.age + 5)
    test.to_csv(tmp_path / "test.csv", index=False)
    rows[["customer", "Churn"]].to_csv(tmp_path / "sample_submission.csv", index=False)
    (tmp_path / "overview.txt").write_text("Accuracy matters.\nEntries are scored by log loss.")
    return tmp_path


def test_a_competition_gives_the_task(competition):
    understood = ask(competition)
    task = understood.task
    assert (task.target, task.metric, task.ignore) == (("Churn",), "log_loss", ("house",))
    found = [(finding.kind, finding.column) for finding in understood.findings]
    assert found == [("unavailable", "house"), ("drift", "age"), ("id", "customer")]


def test_profile_prints_roles_and_findings(competition, capsys):
    main(["profile", str(competition / "train.csv")])
    printed = capsys.readouterr().out
    assert "120 rows, 5 columns" in printed
    assert ["customer", "identifier"] in [line.split()[:2] for line in printed.splitlines()]
    assert "--target" in printed
    main(["profile", str(competition)])
    assert "The test file has no column 'house'" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("rows", "budget", "folds", "repeats", "sample"),
    [
        (12, 60, 4, 3, None),
        (350, 60, 8, 2, None),
        (900, 60, 8, 1, None),
        (10_000, 60, 5, 1, None),
        (10_000, 600, 8, 1, None),
        (400_000, 60, 1, 1, 100_000),
    ],
)
def test_folds_suit_the_size_and_the_budget(rows, budget, folds, repeats, sample):
    table = pd.DataFrame(np.random.default_rng(0).random((rows, 2)), columns=["x", "y"])
    understood = ask(table, budget=budget, jobs=2)
    task = understood.task
    assert (task.folds, task.repeats, task.sample) == (folds, repeats, sample)
    assert ("sample of 100,000" in understood.summary) == bool(sample)


def test_a_budget_that_is_too_small_is_named_with_one_that_would_do():
    table = pd.DataFrame(np.random.default_rng(0).random((400_000, 2)), columns=["x", "y"])
    assert "`--budget 30` should do" in ask(table, budget=2).findings[0].message
    assert ask(table, budget=30).findings == ()
