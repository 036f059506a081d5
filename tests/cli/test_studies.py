"""A paper's whole study from one command."""

import json
import re
from pathlib import Path

import pytest

from lacuna.cli.experiment import run_experiments as lacuna
from lacuna.config.study import Plan
from tests.helpers import stored_runs, write_table


@pytest.mark.usefixtures("quick_store")
@pytest.mark.exhaustive
def test_a_study_runs_what_a_table_supports_and_says_what_it_left_out():
    small = ["model.steps=2", "model.dim=4", "protocol.repeats=2", "protocol.bootstrap_draws=20"]
    lacuna(["experiment=malone2018", *write_table(), *small])
    [file] = Path("multirun").rglob("study.json")
    study = json.loads(file.read_text())
    assert list(study["metrics"]["label, all modalities"]) == ["raw", "embedded", "combined"]
    for text in ("task=mortality is left out", "'series only' is left out", "no admission text"):
        assert any(text in line for line in study["left_out"])
    assert {claim["verdict"] for claim in study["claims"]} == {"not tested"}
    assert any("Transductive" in caution for caution in study["cautions"])
    [link] = re.findall('href="(.*?)"', file.with_name("report.html").read_text())
    assert "Which model is better" in (file.parent / link).read_text()
    params = stored_runs("run")[-1].data.params
    assert (params["model.steps"], params["model.batch_size"]) == ("2", "256")


@pytest.mark.exhaustive
def test_each_claim_names_jobs_that_a_full_source_runs(cohort):
    for name, count in [("malone2018", 18), ("hu2020", 18)]:
        plan = Plan([f"experiment={name}", "model.folds=3"], lambda _: cohort)
        assert sum(map(len, plan.parts.values())) == count
        for claim in (claim for claim in plan.claims if not claim.untestable):
            jobs = plan.parts[claim.task or "readmission", claim.part]
            assert {claim.job, *(claim.beats or []), *(claim.matches or [])} <= jobs.keys()
