"""How a forecast's ensemble is put into words, wherever it is shown."""

from collections.abc import Iterator

from ...record.blend import Blend
from ...task.forecasting.table import ForecastTable, row_blocks
from ...task.metrics.difference import paired_difference

MEANINGS = {
    "mase": "each series' mean error, over its usual change from one season to the next",
    "rmsse": "like mase, but large misses count more",
    "wape": "all errors together, as a share of all values",
    "mae": "the average error",
    "rmse": "an average error in which large misses count more",
    "pinball": "how far the quantiles are off, in each series' usual change",
}


def beats_guessing(table: ForecastTable, blend: Blend) -> bool:
    """Compare backtest by backtest, since a hard stretch is hard for seasonal naive too."""
    metric, blocks = table.metric, row_blocks(table, table.split.rows)
    gap = paired_difference(
        metric, table.truth, blend.predictions, table.naive, table.weights, blocks=blocks
    )
    return metric.sign * (blend.estimate.value - blend.constant) > 0 and not gap.is_noise


def decision_lines(table: ForecastTable, blend: Blend) -> Iterator[str]:
    if blend.coverage is not None:
        yield (
            f"The band from the 10% to the 90% quantile held {blend.coverage:.0%} of the values, "
            "in backtests that were left out of setting it."
        )


def verdict(table: ForecastTable, blend: Blend) -> str:
    """Say what the forecast gains over seasonal naive."""
    metric, layout, value = table.metric, table.layout, blend.estimate.value
    naive = f"the value of {layout.grid.steps((*layout.seasons, 1)[0])} earlier"
    naive = naive if layout.seasons else "the last value"
    figures = f"{metric.name} {metric.format(value)} against {metric.format(blend.constant)}"
    if metric.higher_is_better or not blend.constant:
        change = (
            "scores better" if metric.sign * (value - blend.constant) > 0 else "scores no better"
        )
    else:
        gain = 1 - value / blend.constant
        change = f"errs {abs(gain):.0%} {'less' if gain >= 0 else 'more'}"
    return (
        f"The forecast of {layout.target} {change} than seasonal naive, which repeats {naive}: "
        f"{figures}."
    )
