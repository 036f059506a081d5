from pathlib import Path

import pytest

from lacuna import api
from lacuna.core.errors import LacunaError
from lacuna.sources.edges import read_edges
from lacuna.tracking.store import Store
from tests.awkward import exhaustive
from tests.helpers import evaluate


@pytest.mark.parametrize(
    "text",
    [
        "source,target\n1,2\n3,4",
        "\ufeffSource;Target\r\n1;2\r\n;\r\n3;4\r\n",
        "target\tsource\tremark\n2\t1\tsiblings\n\n4\t3\t\n",
        ",source,target\n0,1,2.0\n1,3,4.0\n",
        "source, target,\n1, 2,\n3, 4,\n",
    ],
)
def test_edges_as_people_save_them(text):
    Path("edges.csv").write_bytes(text.encode())
    assert read_edges("edges.csv").to_numpy().tolist() == [["1", "2"], ["3", "4"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"1,2\n3,4\n", "expected the columns' names"),
        exhaustive(b"source,target\n1,2,5\n3,4,5\n", "column 3 has values but no name"),
        (b"source,target\n1,2\n3,n/a\n", "row 3, column 'target': 'n/a' is not an id"),
        (b"source,target\n1,2\n3,x\n", "the edges name 'x', which is no episode"),
        exhaustive(b"source,target\n1,2\n3\n", "row 3: there are 1 cells"),
        exhaustive(b"source,target\n", "no rows of data"),
        exhaustive(b"", "is empty"),
    ],
)
def test_edges_that_would_be_lost_are_refused(cohort, content, message):
    Path("edges.csv").write_bytes(content)
    with pytest.raises(LacunaError, match=message):
        evaluate(cohort, "features=summary", "model/graph=edges", "model.graph.path=edges.csv")


@pytest.mark.usefixtures("quick_store")
@pytest.mark.exhaustive
def test_a_run_records_its_edges_and_who_has_none():
    experiment = ["dataset.episodes=200", "features=summary", "model.steps=1", "task.hour=1"]
    experiment += ["features.use=[descriptors]", "protocol.bootstrap_draws=5", "report=false"]
    tags = []
    for edge in ("1,2", "1,3"):
        Path("e.csv").write_text(f"source,target\n{edge}\n")
        graph = ["model/graph=edges", "model.graph.path=e.csv", "model.transductive=true"]
        result = api.run(api.configure([*experiment, *graph]), "out")
        assert sum(n * result.unlinked[side] for side, n in result.n.items()) == pytest.approx(198)
        tags.append(Store().client.get_run(result.run_id).data.tags["edges_fingerprint"])
    assert tags[0] != tags[1]
