"""Every model and imputer on simulated stays, at two sizes."""

from collections.abc import Iterator

from benchmarks import inputs
from benchmarks.figures import Figure
from benchmarks.growth import in_an_empty_folder, in_python, written
from lacuna.config.groups import choices

DATA_SET = None


def run() -> Iterator[Figure]:
    work = {f"model_{name}": [f"model={name}"] for name in choices("model")} | {
        f"imputer_{name}": ["model=linear", f"imputer={name}", "features=summary"]
        for name in choices("imputer")
        if name != "none"
    }
    with in_an_empty_folder():
        sizes = written(inputs.simulated)
        yield from in_python({name: (sizes, [*own, "report=false"]) for name, own in work.items()})
