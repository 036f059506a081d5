"""The figure of how far a patient's prediction depends on who else was in the sample."""

from matplotlib.figure import Figure

from lacuna.protocols.result import Result
from lacuna.report.style import new_figure


def instability_figure(result: Result) -> Figure:
    """Draw `Result.instability`: a line for each group of patients with a like prediction."""
    figure, axes = new_figure()
    groups, unit = result.instability["groups"], result.target.unit
    centres = groups["apparent"]
    axes.vlines(centres, groups["resampled_low"], groups["resampled_high"], linewidth=1.5)
    axes.axline((centres[0], centres[0]), slope=1, color="grey", linestyle=":", linewidth=1)
    axes.set_xlabel(f"Predicted{unit}, by the model of all patients")
    axes.set_ylabel(f"Predicted{unit}, by the resamples' models")
    return figure
