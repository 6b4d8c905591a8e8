"""The first cell, run again with other flags."""

from tests.notebook.kernel import FIRST


def test_a_changed_flag_gives_cells_for_the_new_task(kernel):
    kernel.run('df["price"] = [f"${value:,.2f}" for value in rng.uniform(500, 3000, 240)]')
    [cell] = kernel.run(FIRST).inserted
    assert 'X["price"]' in cell
    [cell] = kernel.run(f"{FIRST} --ignore price").inserted
    assert 'X["price"]' not in cell and cell.count("dsagent plan preprocess/base") == 1
    kernel.run(cell)


def test_more_on_its_own_refuses_other_settings(kernel, searched):
    for flags in ("--timeout 600", "--llm some-model", "--fresh"):
        assert f"{flags.split()[0]} would have no effect" in kernel.mistake(
            f"%dsagent --more 1 {flags}"
        )
