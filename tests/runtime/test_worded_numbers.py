"""A word among numbers is kept where it says more than a gap does."""

import pandas as pd
import pytest

from jupyter_dsagent.tables.profile import profile_table


@pytest.mark.parametrize(("word", "is_kept"), [("overweight", True), ("null kg", False)])
def test_a_gap_with_its_unit_is_no_telling_word(word, is_kept):
    frame = pd.DataFrame({"load": [*(f"{number} kg" for number in range(200)), *[word] * 20]})
    assert profile_table(frame)["load"].numbers.worded == is_kept
