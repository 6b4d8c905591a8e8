import json

import pytest

from jupyter_dsagent.llm.replies import cells_defining, items_in, prose

CODE = "def step(X):\n    return X\n"


@pytest.mark.parametrize(
    "reply",
    [
        CODE,
        f"Sure!\n```python\n{CODE}```\nUse it so:\n```python\nstep(df)\n```",
        f"```\n{CODE}```".replace("\n", "\r\n"),
        "1. First\n   ```py\n   def step(X):\n       return X\n   ```",
        f"```bash\npip install x\n```\n```Python\n{CODE}```",
        json.dumps({"plans": [{"code": CODE}]}),
    ],
)
def test_a_cell_is_found_however_it_is_wrapped(reply):
    assert cells_defining("step", reply) == [CODE]


@pytest.mark.parametrize("reply", ["", "No idea.", f"```python\n{CODE}", "[" * 5000])
def test_nonsense_holds_no_cell(reply):
    assert cells_defining("step", reply) == []


@pytest.mark.parametrize(
    "reply",
    [
        '{"plans": [{"name": "a"}]}',
        'Here [1] it is:\n```json\n{"ideas": [{"name": "a",},]}\n```',
        '[{"name": "a"}]',
        '{"name": "a"}',
    ],
)
def test_a_list_is_found_however_it_is_wrapped(reply):
    assert items_in(reply, "plans") == [{"name": "a"}]


def test_prose_leaves_the_code_out():
    assert prose(f"Before.\n```python\n{CODE}```\nAfter.") == "Before.\n\nAfter."
