"""A saved model goes by stable tags and fields, and no field ever takes a default."""

import json
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import lacuna
from lacuna import LacunaError
from lacuna.core.files import file_digest
from lacuna.models.linear import Linear
from lacuna.pipeline.state import data_fingerprint
from lacuna.scoring.saved_form import forms
from lacuna.scoring.storage import save_model
from lacuna.tasks.label import Label
from tests import TESTS
from tests.helpers import stored_again

FORMAT_1 = TESTS / "saved_models" / "format_1"


@pytest.fixture
def saved():
    save_model(lacuna.load_model(FORMAT_1 / "logistic_knn"), Path("model"))


def edit_document(old, new):
    state, manifest = Path("model/pipeline.npz"), Path("model/lacuna.json")
    with np.load(state) as stored:
        document, *arrays = (stored[f"arr_{number}"] for number in range(len(stored)))
    text = document.tobytes().decode()
    assert old in text
    np.savez(state, np.frombuffer(text.replace(old, new).encode(), np.uint8), *arrays)
    manifest.write_text(
        json.dumps(json.loads(manifest.read_text()) | {"sha256": file_digest(state)})
    )


@pytest.mark.parametrize("tag", forms())
def test_each_setting_in_the_source_has_a_stored_field(tag):
    form = forms()[tag]
    kind = resolve_name(form.path)
    settings = {each.name for each in fields(kind)} if is_dataclass(kind) else set()
    assert settings <= {form.attributes.get(name, name) for name in form.fields}


@pytest.mark.usefixtures("saved")
def test_the_file_names_no_module():
    with np.load("model/pipeline.npz") as stored:
        assert "lacuna." not in stored["arr_0"].tobytes().decode()


@pytest.mark.usefixtures("saved")
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('["clip", null], ', "", "standardiser lacks the field clip"),
        ('"prior_sd"', '"prior_width"', "unknown field prior_width"),
        ('["logistic", ', '["probit", ', "'probit' is unknown"),
    ],
)
def test_an_unknown_or_absent_field_is_an_error(old, new, message):
    edit_document(old, new)
    with pytest.raises(LacunaError, match=message):
        lacuna.load_model("model")


@dataclass
class RenamedLabel:
    at_hour: float = 1
    kind: str = "auto"
    positive: str | None = None


def test_a_renamed_setting_is_refused_until_the_table_maps_it(monkeypatch):
    monkeypatch.setattr("lacuna.scoring.saved_form.stored_form", lambda task: ("label", vars(task)))
    renamed = replace(forms()["label"], path=f"{__name__}:RenamedLabel")
    monkeypatch.setitem(forms(), "label", renamed)
    with pytest.raises(LacunaError, match="no stored field for the setting at_hour"):
        stored_again(Label(hour=12))
    monkeypatch.setitem(forms(), "label", replace(renamed, attributes={"hour": "at_hour"}))
    assert stored_again(Label(hour=12)) == RenamedLabel(at_hour=12)


def test_lacunas_estimator_inside_another_packages_is_checked_too():
    pipeline = make_pipeline(Linear(C=2))
    assert stored_again(pipeline)[0].C == 2
    del vars(pipeline[0])["C"]
    with pytest.raises(LacunaError, match="linear lacks the field C"):
        stored_again(pipeline)


@pytest.mark.parametrize("name", ["auto", "csvm", "epmd_transductive_length_of_stay"])
def test_an_upgraded_model_can_be_saved_in_the_present_format(name):
    request = pd.DataFrame(json.loads((FORMAT_1 / "request.json").read_text()))
    save_model(old := lacuna.load_model(FORMAT_1 / name), Path("model"))
    pd.testing.assert_frame_equal(
        lacuna.load_model("model").score(request).table, old.score(request).table
    )


def test_a_data_fingerprint_depends_on_the_data_alone(cohort):
    reworded = replace(cohort, notices=["New words."], attrition={"another rule": len(cohort)})
    changed = replace(cohort, events=cohort.events.assign(hour=cohort.events["hour"] + 0.01))
    assert data_fingerprint([reworded]) == data_fingerprint([cohort]) != data_fingerprint([changed])
