import numpy as np
import pandas as pd
import pytest

RATIO = '"""The ratio."""\ndef step(X):\n    return X.assign(ratio=X["debt"] / X["income"])\n'
BROKEN = '"""A typo."""\ndef step(X):\n    return X.assign(a=X["dept"])\n'


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A folder with loans, in which only the ratio of two columns tells who is late."""
    folder, rows, random = tmp_path_factory.mktemp("project"), 240, np.random.default_rng(0)
    income, ratio = random.lognormal(3, 1.5, rows), random.uniform(0.5, 1.5, rows)
    columns = {
        "income": income.round(3),
        "debt": (income * ratio).round(3),
        "holder": [f"Zebulon{chr(97 + i % 26)}{chr(97 + i // 26 % 4)}" for i in range(rows)],
        "creed": random.choice(["Jedi", "Sith"], rows),
        "late": (ratio + random.normal(0, 0.1, rows) > 1).astype(int),
    }
    pd.DataFrame(columns).to_csv(folder / "loans.csv", index=False)
    return folder
