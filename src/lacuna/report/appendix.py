"""The sentences that the TRIPOD+AI appendix uses both in its draft methods and in its items."""

from lacuna.core.prose import listed
from lacuna.evaluation.calibration import IDEAL, RATIO
from lacuna.evaluation.metrics import metric_name
from lacuna.protocols.result import Result
from lacuna.report import elsewhere, overview


def methods(run: Result) -> str:
    """Return a draft of a paper's methods, as one paragraph."""
    return _joined(
        f"We studied {overview.who(run)}.",
        outcome(run),
        model(run) if run.parent else "",
        run.methods.get("features", ""),
        run.methods.get("gaps", ""),
        updating(run) if run.parent else model(run),
        split(run),
        measures(run),
        software(run),
    )


def outcome(run: Result) -> str:
    """Return what was predicted, and when."""
    time = f"It was predicted {run.question['time']}." if "time" in run.question else ""
    return _joined(f"The outcome was {overview.definition(run)}.", time)


def model(run: Result) -> str:
    """Return which model was fitted and how it was tuned, or where an earlier one came from."""
    if "model" not in run.methods:
        return ""
    if run.parent:
        return (
            f"We took an existing model from run {run.parent['run_id']}: {run.methods['model']}. "
            "Its preprocessing stayed as it had been fitted on its training data."
        )
    return f"We fitted {run.methods['model']}. {run.methods['tuning']}"


def updating(run: Result) -> str:
    """Return how an earlier model was updated, if it was."""
    if not run.update:
        return ""
    return (
        "We updated the model by the simplest of three steps (a new intercept, a new intercept and "
        "slope, or a refit) whose cross-validated error was within one standard error of the best "
        f"step's. On all the patients, that was {elsewhere.step_in_words(run)}."
    )


def split(run: Result) -> str:
    """Return how the data were divided between training and testing."""
    design = f"We tested the model {run.methods['split']}." if "split" in run.methods else ""
    optimism = ""
    if run.optimism:
        optimism = (
            f"We also repeated the whole fit on {run.optimism['resamples']:,} bootstrap resamples "
            f"of the patients, and corrected for optimism by the {run.optimism['estimator']} "
            "estimate."
        )
    return _joined(design, overview.how_tested(run), optimism)


def measures(run: Result) -> str:
    """Return which figures are reported, and where their intervals come from."""
    names = [
        metric_name(name).lower() if name in IDEAL else metric_name(name) for name in run.metrics
    ]
    sentences = [f"We report the {listed(names)}, with 95% intervals"]
    sentences.append(
        f"from {run.methods.get('resamples', '')} bootstrap resamples of the patients."
    )
    if run.folds is not None:
        if "roc" in run.target.figures:
            sentences.append("Patients were ranked only within their fold.")
        but = ", except those of the calibration intercept and observed / expected"
        sentences.append(
            "Because the folds share training data, the intervals were widened by a factor of "
            f"√2{but if RATIO in run.metrics else ''}."
        )
    return _joined(*sentences)


def software(run: Result) -> str:
    """Return which version of Lacuna made the run."""
    return f"The analysis used {run.methods['software']}." if "software" in run.methods else ""


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
