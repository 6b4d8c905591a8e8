"""A plan that takes the name of a deleted one is on no path twice."""

import pytest

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.plans.plan import PlanPath
from jupyter_dsagent.record.folder import WorkFolder
from jupyter_dsagent.run.reconcile import Cells, reconcile
from jupyter_dsagent.run.state import RunState


def path(*features):
    return PlanPath(("preprocess/base", *(f"features/{name}" for name in features), "model/base"))


def cells(**features):
    texts = {f"features/{name}": [f"step = {code}"] for name, code in features.items()}
    bases = {"preprocess/base": ["step = 0"], "model/base": ["step = 0"]}
    return Cells(task="target = 'y'", plans=bases | texts, is_whole=True)


@pytest.mark.parametrize("both", [path("one", "two", "three"), path("three", "two", "one")])
def test_a_rename_onto_a_deleted_name(tmp_path, both):
    folder = WorkFolder(tmp_path, warn=pytest.fail)
    state = RunState(folder)
    reconcile(cells(one=1, two=2, three=3), state)
    for each in (path("one"), path("three"), path("two", "one"), both):
        state.put_path(each, str(each), scored=True)
    state.put_trunk(both.steps)
    reconcile(cells(one=1, two=2), state)
    reconcile(cells(three=1, two=2), state)

    for each in (state, *RunState.restore_all(folder)):
        assert {held: keys.result for held, keys in each.paths.items()} == {
            path("three"): str(path("one")),
            path("two", "three"): str(path("two", "one")),
        }
        kept = ("two", "three") if both.names[1] == "features/three" else ("three", "two")
        assert each.trunk == path(*kept).steps


def test_no_path_can_be_made_with_a_plan_twice():
    with pytest.raises(DSAgentError, match="once each"):
        path("one", "two", "one")
