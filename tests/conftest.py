from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data" / "suite.json").exists():
        pytest.skip("needs the folder of real tables, ../shared, beside the checkout")
    return SHARED
