"""Whatever the words ask for is done or quoted back, and what only describes is left alone."""

import pytest

from jupyter_dsagent.intake.instructions import unheeded
from jupyter_dsagent.runtime.problem import Problem
from jupyter_dsagent.settings import Options
from jupyter_dsagent.task.task import Task

COLUMNS = ["claims", "age", "income", "region", "weight", "balance", "order date", "contract"]

INSTRUCTIONS = """
Poisson, with exposure as the offset.
Negative binomial.
Huber loss.
Monotone, smooth and sparse.
No trees.
Nothing fancy.
Adults only.
SMOTE for the minority.
One model per region.
Max depth 3.
Winsorise income at the 99th percentile.
Bin age into deciles.
Log-transform the target.
Cap claims at 10.
Jitter the ages.
Round predictions to whole numbers.
Never predict below zero.
Weight recent rows more.
Balance the classes.
Also, merge rare regions.
- one-hot encode region
2) Calibrate.
If a row has gaps, throw it away.
Income is skewed, so take its square root.
Predict claims with a zero-inflated model.
Predict claims for adults only.
Predict the log of claims.
Predict claims separately for each region.
Predict claims and bootstrap the errors.
Use RMSE with early stopping.
I'd like a small model.
We need reasons for each decision.
It would be nice to have a chart.
Could you look at interactions?
How about a spline for age?
Predictions must be whole numbers.
The model has to fit on a phone.
The model is a GLM.
Outliers should go.
Interpretability matters most.
Explanations are required.
Black boxes are not allowed.
Our regulator requires a scorecard.
Don’t overfit.
Stratified folds.
Median rather than mean.
Region as a category.
The aim is to have no more than five features.
Anything under 18 can be ignored.
Underestimates are twice as bad as overestimates.
Predict claims, keeping it simple.
Bitte die Ausreißer nicht verwenden.
"""
DESCRIPTIONS = """
Predict claims.
I want to predict claims from age and income.
Can you predict the claims?
Build a model of claims.
The target is claims.
Minimise the RMSE.
Motor policies from 2019 to 2023.
One row per policy.
Each row is a customer.
The data comes from a French insurer.
Weight is in kg.
Weight in kg.
Balance: what the customer owes.
Order date is the day on which the policy was sold.
Income was log-transformed before export.
Missing ages were imputed with the median.
Income is capped at 200,000.
Customers without a contract leave sooner.
Customers must renew every year.
Some customers call and cancel the contract.
The columns are age, weight, balance and region.
Note that ages are in years.
Scale of 1 to 5.
Test results are in another file.
There are no missing values.
No missing values.
Only 3% of the policies have a claim.
Most people use the app.
Claims tend to rise in winter.
A customer can have several policies.
We sell insurance in four regions.
Thanks!
Use all columns.
Match results from the last season.
Drivers have to be 18 to get a policy.
We want to know how many claims to expect.
"""


def remarks(words, **settings):
    task = Task(("claims",), "regression", settings.pop("metric", "rmse"), **settings)
    found = unheeded(words, COLUMNS, task, Problem(task.target, "regression"), Options())
    return [finding.message for finding in found]


@pytest.mark.parametrize("words", INSTRUCTIONS.strip().splitlines())
def test_an_instruction_is_quoted_however_it_is_put(words):
    [remark] = remarks(words)
    assert remark.split('"')[1] in words


@pytest.mark.parametrize("words", DESCRIPTIONS.strip().splitlines())
def test_a_description_is_left_alone(words):
    assert remarks(words) == []


def test_the_part_of_a_sentence_that_was_not_done_is_named():
    [remark] = remarks("Poisson, with exposure as the offset.", metric="poisson_deviance")
    assert "No flag expresses 'offset'" in remark
    assert not remarks(
        "Poisson, with age as the offset.", metric="poisson_deviance", exposure="age"
    )
    [remark] = remarks("Use XGBoost with a Huber loss.", models=("xgboost",))
    assert "'Huber loss'" in remark


def test_a_list_of_columns_that_could_be_verbs_stays_whole():
    [remark] = remarks("Ignore age, weight and balance.")
    assert "`--ignore age --ignore weight --ignore balance`" in remark


def test_facts_that_bear_on_the_task_get_their_flag():
    assert "`--ignore balance`" in remarks("Balance is not known in advance.")[0]
    assert "`--seed 7`" in remarks("Random seed 7.")[0]
    assert remarks("Random seed 7.", seed=7) == []
