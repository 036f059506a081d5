"""The page of MLflow's UI that lists the runs, with the columns that tell them apart."""

import json
from contextlib import suppress

from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from lacuna.tracking.runs import KIND_TAG, METRIC_TAG, MODEL_TAG
from lacuna.tracking.store import Store

_KEY = "lacuna"
_RUNS_SEEN = 100  # The columns suit this many of the latest runs, which is the UI's first page.


def runs_page(store: Store) -> str:
    """Return the end of the address that lists the runs of the experiment that was last used.

    The UI shows no score unless a view asks for it, so a view is first saved in the experiment.
    """
    client = store.client
    if not (latest := client.search_runs(store.experiment_ids(), max_results=1)):
        return ""
    experiment = latest[0].info.experiment_id
    # Without workflowType, MLflow opens an experiment on its GenAI page, which shows no runs.
    page = f"#/experiments/{experiment}/runs?workflowType=machine_learning"
    view = _view(client.search_runs([experiment], max_results=_RUNS_SEEN))
    with suppress(MlflowException):  # the user may be allowed only to read the store
        client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{_KEY}", json.dumps(view))
        page += f"&viewStateShareKey={_KEY}"
    return page


def _view(runs: list[Run]) -> dict[str, object]:
    """Return a saved view, in the form that the UI's own button for sharing one writes."""
    # The runs of the first release have no tag for their main metric.
    mains = dict.fromkeys([*filter(None, (r.data.tags.get(METRIC_TAG) for r in runs)), "auroc"])
    logged = {name for run in runs for name in run.data.metrics}
    names = [f"{part}_{name}" for part in ("test", "val") for name in mains]
    scores = [(f"metrics.`{name}`", 105) for name in names if name in logged]
    # In pixels. With these, a laptop shows the score, model and data beside MLflow's side panels.
    fixed = {"attributes.`Run Name`": 170, "runDateAndNestInfo": 90}
    what = [(f"tags.`{MODEL_TAG}`", 120), ("attributes.`Dataset`", 270)]
    chosen = dict([*scores[:1], *what, *scores[1:], ("attributes.`Models`", 160)])
    return {
        "selectedColumns": list(chosen),
        "columnOrder": list(fixed | chosen),
        "columnWidths": fixed | chosen,
        # Under this other name for the start time, the UI does not fold a sweep's jobs away.
        "orderByKey": "attributes.`created`",
        "searchFilter": f"tags.{KIND_TAG} != 'subsample'",
    }
