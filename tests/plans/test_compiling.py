import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.plans.compiling import Compiler
from jupyter_dsagent.plans.literals import best_parameters, with_best, with_rounds
from jupyter_dsagent.plans.plan import Plan, PlanPath

PATH = PlanPath.parse("preprocess/base > features/scaled > model/any")
PLANS = {
    "preprocess/base": Plan("preprocess/base", "def step(X):\n    return X"),
    "features/scaled": Plan("features/scaled", "def step(X):\n    return helper(X)"),
    "model/any": Plan("model/any", "step = None"),
}
KERNEL = "RATE = 2\nunused = 1\ndef helper(X):\n    return X.merge(lookup) * RATE"


def keys(code=KERNEL, lookup=(1, 2), filename="<cell 1>"):
    namespace = {"__name__": "__main__", "lookup": pd.DataFrame({"a": lookup})}
    exec(compile(code, filename, "exec"), namespace)
    return Compiler("table", namespace).compile(PATH, PLANS).keys


def test_keys_survive_a_restart_and_changes_that_no_plan_sees():
    assert keys(filename="<cell 9>") == keys() == keys(KERNEL.replace("unused = 1", "unused = 5"))


@pytest.mark.parametrize(
    "change",
    [
        {"code": KERNEL.replace("RATE = 2", "RATE = 3")},
        {"code": KERNEL.replace("* RATE", "+ RATE")},
        {"lookup": (1, 3)},
    ],
)
def test_a_change_in_the_kernel_renews_keys_from_the_plan_that_uses_it(change):
    same = [old == new for old, new in zip(keys(), keys(**change), strict=True)]
    assert same == [True, False, False]


@pytest.mark.parametrize(
    "text", ["model/a", "preprocess/a > model/a > features/a", "preprocess/a > model/a > model/b"]
)
def test_a_path_out_of_order_is_refused_with_an_example(text):
    with pytest.raises(DSAgentError, match=r"is not a path\. Write one preprocess plan"):
        PlanPath.parse(text)


def test_a_new_model_takes_the_tune_plan_off_a_path():
    path = PlanPath.parse("preprocess/a > features/a > model/a > tune/a:2")
    assert str(path.plus("features/b")).endswith("features/a > features/b > model/a > tune/a:2")
    assert str(path.plus("model/b")) == "preprocess/a > features/a > model/b"


def test_only_the_literal_is_rewritten():
    plan = Plan("model/a", 'step = Booster(name="é", n_estimators=5000)  # mine\n')
    assert with_rounds(plan, 41).source == 'step = Booster(name="é", n_estimators=41)  # mine\n'
    tune = with_best(Plan("tune/a", "best = []\n# after\n"), [{"loss": 'a"b', "depth": 3}])
    assert best_parameters(tune) == [{"loss": 'a"b', "depth": 3}]
    assert tune.source.endswith("]\n# after\n")
