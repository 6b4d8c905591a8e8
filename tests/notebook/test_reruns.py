"""The first cell, run again with other flags."""

import pytest

from tests.notebook.kernel import FIRST, FORGET_RUNS


def test_a_changed_flag_gives_cells_for_the_new_task(kernel):
    kernel.run('df["price"] = [f"${value:,.2f}" for value in rng.uniform(500, 3000, 240)]')
    [cell] = kernel.run(FIRST).inserted
    assert 'X["price"]' in cell
    [cell] = kernel.run(f"{FIRST} --ignore price").inserted
    assert 'X["price"]' not in cell and cell.count("dsagent plan preprocess/base") == 1
    kernel.run(cell)


def test_more_takes_flags_that_leave_the_task_alone(kernel, searched):
    for flags in ("--metric log_loss", "--sep ;", "--fresh"):
        text = kernel.mistake(f"%dsagent --more 1 {flags}")
        assert f"{flags.split()[0]} would have no effect" in text
    [cell] = kernel.run("%dsagent --more 1 --finish equal --timeout 700").inserted
    assert cell.endswith("finish: equal") and kernel.value("run.options.timeout") == 700


def test_more_keeps_the_decision_and_is_not_repeated_by_run_all(kernel, searched):
    kernel.run("%%dsagent ensemble\npreprocess/base > model/base\nrecall: 0.9")
    [cell] = kernel.run("%dsagent --more 1", cellId="more").inserted
    assert cell.endswith("recall: 0.9")
    kernel.run(FORGET_RUNS)
    kernel.run(FIRST)
    assert not kernel.run("%dsagent --more 1", cellId="more").inserted
    assert kernel.run("%dsagent --more 1", cellId="more").inserted


@pytest.mark.parametrize("flag", ["--fresh", "--more 600"])
def test_a_flag_left_in_the_first_cell_acts_once(kernel, flag):
    def run_first_cell():
        return kernel.run(f"{FIRST} {flag}", cellId="first")

    assert run_first_cell().inserted
    searched = kernel.value("(run.state.id, run.state.elapsed)")
    for cell_above in ("pass", FORGET_RUNS):
        kernel.run(cell_above)
        reply = run_first_cell()
        assert "Replayed" in reply.text and "once more" in reply.text and not reply.inserted
        assert kernel.value("(run.state.id, run.state.elapsed)") == searched
    assert not run_first_cell().inserted
    assert run_first_cell().inserted
