"""A stamp that is only a date is known at its day's end, whatever stands beside it."""

import pandas as pd
import pytest

from jupyter_dsagent.runtime.related.clocks import Clock

DAYS = pd.Series(pd.date_range("2024-01-01", periods=20))
TIMESTAMPS = DAYS + pd.to_timedelta(range(1, 21), unit="min")
HOURLY = pd.Series(pd.date_range("2024-01-01", periods=240, freq="h"))


@pytest.mark.parametrize(
    ("training", "later", "is_known_by_noon"),
    [
        (pd.concat([DAYS, TIMESTAMPS]), pd.concat([DAYS, TIMESTAMPS]), False),
        (TIMESTAMPS, DAYS, False),
        (TIMESTAMPS, TIMESTAMPS, True),
        (HOURLY, HOURLY, True),
    ],
    ids=["mixed", "times lost", "timestamps", "a real midnight"],
)
def test_a_date_among_timestamps_does_not_count_from_midnight(training, later, is_known_by_noon):
    clock = Clock.of("at", training)
    noon = clock.moments(pd.Series([pd.Timestamp("2024-01-01 12:00")]), None)[0]
    assert (clock.moments(later, None, known=True)[0] < noon) == is_known_by_noon
