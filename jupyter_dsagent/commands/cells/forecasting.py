"""The working code that `new` starts a forecast's plan with."""

from ...record.snapshot import Snapshot

PAST = """# `past[name]` has a row for each X["window"], and a column for each step before it.
def step(X, past):
    y = past[{target!r}]
"""
STARTERS = {
    "features": PAST + '    return X.assign(y_peak=np.nanmax(y[:, -8:], axis=1)[X["window"]])',
    "model": PAST + '    return np.nanmedian(y, axis=1)[X["window"]]',
}


def starter(snapshot: Snapshot, stage: str) -> str:
    return STARTERS[stage].format(target=snapshot.task.target[0])
