"""The lines that a run and a comparison print."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from lacuna.cli.terminal import print_comparison, print_result
from lacuna.protocols.comparison import Comparison


@pytest.mark.parametrize(
    ("metric", "figures", "sentence"),
    [
        (
            "auroc",
            ("all", -0.002, -0.01, 0.006, ""),
            "b's AUROC is 0.002 higher than a's (-0.006 to 0.010): no clear difference",
        ),
        (
            "mae",
            ("100", -0.2, -0.3, -0.1, "a"),
            "With 100 labels, a's MAE is 0.200 lower than b's (0.100 to 0.300): a is better",
        ),
    ],
)
def test_a_difference_is_a_sentence_that_starts_with_the_leader(metric, figures, sentence):
    tests = pd.DataFrame([figures], columns=["labels", "difference", "low", "high", "better"])
    [test] = tests.assign(first="a", second="b", adjusted_p=0.04).itertuples()
    assert Comparison({}, metric, tests).sentence(test) == f"{sentence} (adjusted p = 0.04)."


@pytest.mark.parametrize(
    ("metric", "better", "verdict"),
    [
        ("auroc", "ccb", "c has the highest AUROC, 0.800, and is clearly better than a and b."),
        ("auroc", "c  ", "c has the highest AUROC, 0.800. It is clearly better than a, but not"),
        ("auroc", "  b", "No model is clearly the best. c has the highest AUROC, 0.800, but"),
        ("mae", "a a", "a has the lowest MAE, 0.600, and is clearly better than b and c."),
    ],
)
def test_a_comparison_opens_with_its_verdict(result, metric, better, verdict, capsys):
    runs = {
        name: replace(result, metrics={metric: value}, intervals={metric: (0.5, 0.9)})
        for name, value in {"a": 0.6, "b": 0.7, "c": 0.8}.items()
    }
    pairs = {"first": list("aba"), "second": list("ccb"), "better": list(map(str.strip, better))}
    tests = pd.DataFrame(pairs).assign(labels="all", difference=0, low=-1, high=1, adjusted_p=0.5)
    print_comparison(Comparison(runs, metric, tests))
    assert capsys.readouterr().out.startswith(verdict)


def test_a_severity_score_is_set_beside_the_model_on_the_same_stays(result, capsys):
    sofa = {"n": 1200, "auroc": [0.8, 0.7, 0.9], "gain": [-0.05, -0.1, 0.02]}
    print_result(replace(result, comparators={"SOFA": sofa}), "", Path())
    assert (
        "SOFA alone has an AUROC of 0.800 on 1,200 ICU stays, and the model 0.750: "
        "a gain of -0.050 (-0.100 to 0.020)"
    ) in capsys.readouterr().out


def test_only_the_files_that_were_written_are_named(result, capsys):
    Path("report.html").touch()
    print_result(result, "", Path())
    printed = capsys.readouterr().out
    assert "Report: report.html" in printed
    assert "Odds ratios" not in printed
