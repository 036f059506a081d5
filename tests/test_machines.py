"""Other Pythons, systems and GPUs than this one's, as far as mocks can stand in for them."""

import sys
import tomllib
from importlib.metadata import PackageNotFoundError
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from packaging.requirements import Requirement

from lacuna import api
from lacuna.cli.main import ui
from lacuna.core import training
from lacuna.core.errors import LacunaError
from lacuna.models.csvm.layer import SVMLayer
from lacuna.models.epmd import EPMD, AdmissionText
from lacuna.pipeline import version
from tests.helpers import free_port

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize(
    ("python", "system", "left_out"),
    [
        ("3.11", "linux", set()),
        ("3.13", "darwin", set()),
        ("3.13", "win32", {"cvxpylayers"}),
        ("3.14", "linux", {"cvxpylayers", "gensim"}),
    ],
)
def test_an_install_leaves_out_only_what_has_no_wheels_there(python, system, left_out):
    machine = {"python_version": python, "sys_platform": system}
    needs = map(Requirement, PROJECT["dependencies"])
    assert {n.name for n in needs if n.marker and not n.marker.evaluate(machine)} == left_out


def test_without_gensim_only_the_text_graph_is_refused(monkeypatch):
    def installed(name):
        if name == "gensim":
            raise PackageNotFoundError(name)
        return "1.0"

    monkeypatch.setitem(sys.modules, "gensim", None)
    monkeypatch.setattr(version, "version", installed)
    assert version.library_versions.__wrapped__()["numpy"] == "1.0"
    api.configure(["model=epmd"])
    with pytest.raises(LacunaError, match=r"needs gensim.*model/graph=neighbours"):
        api.configure(["model/graph=admission_text"])
    with pytest.raises(LacunaError, match="needs gensim"):
        AdmissionText().vectors(["sepsis"])


def test_without_cvxpylayers_the_svm_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxpylayers", None)
    with pytest.raises(LacunaError, match="pip install cvxpylayers"):
        SVMLayer(5)


def pretend_gpu(monkeypatch, fault=None):
    """A GPU that is available. Its tensors are the CPU's, or making one raises `fault`."""
    real_ones = torch.ones

    def ones(*size, **options):
        if options.get("device") == "cuda":
            if fault:
                raise fault
            options["device"] = "cpu"
        return real_ones(*size, **options)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    training._warn_once.cache_clear()


def test_a_gpu_that_works_is_used(monkeypatch, caplog):
    pretend_gpu(monkeypatch)
    assert list(map(training.device_for, ["auto", "cuda", "cpu"])) == ["cuda", "cuda", "cpu"]
    assert not caplog.messages


def test_a_gpu_without_kernels_gives_way_to_the_cpu_unless_it_is_asked_for(monkeypatch, caplog):
    pretend_gpu(monkeypatch, RuntimeError("CUDA error: no kernel image\nMore advice"))
    for _ in range(2):
        assert EPMD(steps=1, dim=2).fit(np.eye(4)).device_ == "cpu"
    [message] = caplog.messages
    assert message.endswith("(CUDA error: no kernel image), so Lacuna trains on the CPU.")
    with pytest.raises(LacunaError, match=r"no kernel image\); use trainer=cpu"):
        api.run(api.configure(["trainer=gpu"]), "out")
    assert not Path("out").exists()


@pytest.mark.usefixtures("quick_store")
def test_on_windows_the_ui_is_a_child_process_with_its_arguments_whole(monkeypatch):
    python = r"C:\Program Files\Python\python.exe"
    call = Mock(return_value=3)
    monkeypatch.setattr("lacuna.cli.main.sys", Mock(platform="win32", exit=sys.exit))
    monkeypatch.setattr("sys.executable", python)
    monkeypatch.setattr("subprocess.call", call)
    monkeypatch.setattr("os.execv", Mock(side_effect=AssertionError))
    with pytest.raises(SystemExit, match="3"):
        ui(["--port", str(free_port())])
    [command] = call.call_args.args
    assert [argument for argument in command if " " in argument] == [python]
