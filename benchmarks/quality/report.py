"""Turn the finished runs into report.md, results.csv and ratios.png."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .runner import read_results
from .systems import PEERS

PAPERS = Path(__file__).with_name("papers.csv")
LARGE_TEST = 1000
WHOLE_BUDGET = 0.9
SPLIT = ["table", "seed"]
FIGURES = ["loss", "seconds", "fitting", "accuracy", "roc_auc", "rmse", "rmsle", "ablations"]
PREDICTING = ["row_ms", "row_ratio", "batch_ms", "batch_ratio"]


def write_report(out: Path, peers_file: Path | None) -> str:
    """Write the report of all runs in a folder, and return its summary."""
    results = read_results(out)
    results = results.reindex(columns=list(dict.fromkeys([*results, *FIGURES, *PREDICTING])))
    results["run"] = results["system"] + results["budget"].map(" {:g} s".format)
    results["run"] += results["cores"].map(", {} cores".format)
    results = results.merge(_best_peers(results, peers_file), on=SPLIT, how="left")
    # A run that gave no model has lost.
    results["ratio"] = results["loss"].fillna(np.inf) / results["best_peer"]
    results.drop(columns="ablations").to_csv(out / "results.csv", index=False)
    ours = results[~results["system"].isin(PEERS)]
    sections = {
        "Summary": results.groupby("run").apply(_summary, include_groups=False),
        "Loss ratio against the best peer": _by_table(results, "ratio"),
        "Loss": _by_table(results, "loss"),
        "Prediction of one row and of 10,000, and as a multiple of one default LightGBM": (
            ours.dropna(subset="row_ms").groupby(["run", "table"])[PREDICTING].median()
        ),
        "Other ways to finish the same searches: loss against their own": _ablations(ours),
        "The papers' metrics, which they measured on other test rows": _papers(ours),
    }
    texts = [f"## {title}\n\n{_markdown(part)}" for title, part in sections.items() if len(part)]
    (out / "report.md").write_text("\n".join(texts), encoding="utf-8")
    _plot(_by_table(results, "ratio"), out / "ratios.png")
    return texts[0]


def _best_peers(results: pd.DataFrame, peers_file: Path | None) -> pd.DataFrame:
    """Return the lowest loss of any peer. A peer's own run replaces its figure in the file."""
    peers = results.loc[results["system"].isin(PEERS), [*SPLIT, "system", "loss"]].dropna()
    if peers_file is not None:
        wide = pd.read_csv(peers_file, index_col=0).filter(list(PEERS)).rename_axis("table")
        known = wide.reset_index().melt("table", var_name="system", value_name="loss")
        known = known.assign(seed=0).set_index([*SPLIT, "system"])
        rerun = known.index.isin(peers.set_index([*SPLIT, "system"]).index)
        peers = pd.concat([peers, known[~rerun].reset_index()])
    return peers.groupby(SPLIT)["loss"].min().rename("best_peer").reset_index()


def _summary(runs: pd.DataFrame) -> pd.Series:
    ratios, spent = runs["ratio"].dropna(), runs["seconds"] / runs["budget"]
    summary = {
        "runs": len(runs),
        "failed": runs["loss"].isna().sum(),
        "median ratio": ratios.median(),
        "geometric mean": np.exp(np.log(ratios).mean()),
        "wins": (ratios < 1).sum(),
        f"worst with {LARGE_TEST:,} test rows": ratios[runs["test_rows"] >= LARGE_TEST].max(),
        "longest, in budgets": spent.max(),
        "peak GiB": runs["gib"].max(),
        "one row, in LightGBMs": runs["row_ratio"].median(),
        "10,000 rows, in LightGBMs": runs["batch_ratio"].median(),
        "least share fitting": runs["fitting"][spent >= WHOLE_BUDGET].min(),
    }
    return pd.Series(summary)


def _by_table(results: pd.DataFrame, figure: str) -> pd.DataFrame:
    return results.pivot_table(figure, "table", "run", aggfunc="median")


def _ablations(ours: pd.DataFrame) -> pd.DataFrame:
    rows = [
        {"finish": f"{run.run}: {name}", "ratio": loss / run.loss}
        for run in ours.dropna(subset="loss").itertuples()
        for name, loss in run.ablations.items()
    ]
    if not rows:
        return pd.DataFrame()
    ratios = pd.DataFrame(rows).groupby("finish", sort=False)["ratio"]
    return ratios.agg(
        runs="size",
        median="median",
        geometric_mean=lambda ratio: np.exp(np.log(ratio).mean()),
        better=lambda ratio: (ratio < 1 - 1e-9).sum(),
    )


def _papers(ours: pd.DataFrame) -> pd.DataFrame:
    papers = pd.read_csv(PAPERS, index_col="table")
    runs = ours[ours["system"] == "dsagent"].merge(papers["metric"].reset_index(), on="table")
    if runs.empty:
        return pd.DataFrame()
    runs["score"] = [run[run["metric"]] for _, run in runs.iterrows()]
    return papers.join(_by_table(runs, "score"), how="inner")


def _markdown(frame: pd.DataFrame) -> str:
    def cell(value: object) -> str:
        return "" if pd.isna(value) else f"{value:.4g}" if isinstance(value, float) else str(value)

    flat = frame.reset_index()
    rows = [list(flat), ["---"] * flat.shape[1], *flat.itertuples(index=False)]
    return "".join(f"| {' | '.join(map(cell, row))} |\n" for row in rows)


def _plot(ratios: pd.DataFrame, file: Path) -> None:
    if ratios.empty:
        return
    first = next((run for run in ratios if run.startswith("dsagent ")), ratios.columns[0])
    ratios = ratios.sort_values(first, ascending=False)
    figure = Figure(figsize=(8, 1.8 + 0.28 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    for run, values in ratios.items():
        marker = "o" if run.startswith("dsagent") else "x"
        axes.plot(values.clip(upper=1.5), ratios.index, marker, label=run)
    axes.axvline(1, color="grey", linewidth=1)
    axes.grid(axis="y", alpha=0.3)
    axes.set_xlabel("Held-out loss ÷ the best peer's (lower is better; cut off at 1.5)")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(file, dpi=120)
