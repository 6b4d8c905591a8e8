"""Windows over everybody's rows, and summaries that would not hold later."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.intake.understanding import understand
from jupyter_dsagent.planners.recipes.related.planner import _menu
from jupyter_dsagent.runtime.related.window import Tables
from jupyter_dsagent.settings import Options
from jupyter_dsagent.tables.related.source import open_source
from jupyter_dsagent.task.table import table_of

RNG, DAYS = np.random.default_rng(0), 1_500
# How slow each lane is wanders from day to day, whoever uses it.
SLOWNESS = RNG.normal(size=(DAYS, 4)).cumsum(axis=0)
SLOWNESS -= SLOWNESS.mean(axis=0)


def trips(count):
    day, lane = RNG.integers(DAYS, size=count), RNG.integers(4, size=count)
    frame = pd.DataFrame({"driver_id": RNG.integers(300, size=count), "lane": lane})
    frame["time"] = pd.Timestamp("2020") + pd.to_timedelta(day, "D")
    return frame, SLOWNESS[day, lane] + RNG.normal(size=count)


ROWS, TRIPS = (frame.assign(**{name: y}) for name in "yz" for frame, y in [trips(2_000)])
TRIPS["meter"] = np.where(TRIPS["time"].dt.year > 2021, RNG.normal(size=len(TRIPS)), np.nan)
OPTIONS = Options.of(
    tables={"trips": TRIPS}, time="time", links="trips.driver_id -> main.driver_id"
)
SOURCE = open_source(ROWS, OPTIONS)


@pytest.fixture(scope="module")
def table():
    return table_of(SOURCE, understand(SOURCE, ["y"], "", OPTIONS).task)


@pytest.mark.parametrize("same", [None, "lane"])
def test_a_row_sees_the_earlier_rows_of_everybody_alike(table, same):
    rows = ROWS.head(30)
    found = Tables(table.context, rows).across("trips", same).within("20 days").mean("z")
    for place, row in rows.iterrows():
        seen = TRIPS[(row["time"] - TRIPS["time"]).dt.days.between(1, 20)]
        seen = seen[seen[same] == row[same]] if same else seen
        assert found[place] == pytest.approx(seen["z"].mean(), rel=1e-5, nan_ok=True)


@pytest.mark.parametrize("setting", ["ignore", "protected", "increasing"])
def test_only_a_free_input_chooses_rows(table, setting):
    database = table_of(SOURCE, replace(table.task, **{setting: ("lane",)})).context
    with pytest.raises(DSAgentError, match="'lane' is no category that 'trips' shares"):
        Tables(database, ROWS).across("trips", same="lane")


def test_the_planner_finds_it_and_passes_over_a_column_of_one_era(table):
    menu = _menu(table)
    context = SimpleNamespace(frame=ROWS)
    assert 'tables.across("trips", same="lane")' in menu.recipes[0].write(context)
    names = {each.values.name for each in menu.scouted.found}
    assert "trips_z_latest" in names and "trips_meter_latest" not in names
