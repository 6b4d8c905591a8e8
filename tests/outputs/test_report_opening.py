"""With a language model, the report opens in its words and with the run's figures."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import solve
from tests.llm.server import error, prompt_of, serving


@pytest.fixture(scope="module")
def run():
    rng = np.random.default_rng(0)
    debt, luck = rng.normal(size=(2, 200))
    frame = pd.DataFrame({"debt": debt, "late": debt + luck > 0})
    frame["creed"] = frame["late"].map({True: "a", False: "b"})
    return solve(frame, "late", "Find late payers.", budget=0, folds=2, repeats=1, ignore="creed")


@pytest.fixture
def report(run, tmp_path, monkeypatch):
    def write(answer, share="stats"):
        options = replace(run.options, llm="scripted", share=share)
        monkeypatch.setattr(run._evaluator, "options", options)
        with serving(answer) as server:
            return run.report(tmp_path / "r.md").read_text(encoding="utf-8"), server.prompts

    return write


def test_the_opening_repeats_measured_figures(run, report):
    def answer(request):
        return f"It scores {re.search('expect about ([0-9.]+)', prompt_of(request))[1]} on <debt>."

    text, [prompt] = report(answer)
    assert text.index(f"It scores {run.estimate.value:.3g} on \\<debt>.") < text.index("## Summary")
    assert "Find late payers." in prompt and "Of every 1,000 rows" in prompt
    assert "creed" in text and "creed" not in prompt


def test_statistics_stay_home_when_only_the_schema_is_shared(report):
    _, [prompt] = report(lambda request: "It helps.", share="schema")
    assert "relies most on debt" in prompt and "Of every 1,000 rows" not in prompt


@pytest.mark.parametrize(
    ("reply", "said"),
    [("It is right in 99.97% of cases.", "figure 99.97%"), (error(401, "Bad key."), "key")],
)
def test_an_invented_figure_or_a_failure_leaves_the_fixed_wording(report, reply, said):
    text, _ = report(lambda request: reply)
    assert said in re.search("no opening by the language model.*", text)[0]
    assert "It is right in" not in text and "It relies most on debt" in text
