"""The ROC curve with its band and operating points: Fig. 3 of Hu and Du (2020)."""

from pathlib import Path

from matplotlib.figure import Figure

from lacuna.protocols.result import ROC_FIGURE, Result


def draw_roc(result: Result, folder: Path) -> None:
    figure = Figure((4.5, 4.5), layout="constrained")
    axes, rates = figure.subplots(), result.roc["false_positive_rate"]
    axes.fill_between(rates, result.roc["low"], result.roc["high"], alpha=0.2, label="95% band")
    axes.plot(rates, result.roc["sensitivity"], label=f"AUROC {result.metrics['auroc']:.3f}")
    for (aim, point), marker in zip(result.operating_points.items(), "os", strict=True):
        label = f"aimed at {aim.replace('_', ' ')}"
        axes.plot(1 - point["specificity"], point["sensitivity"], f"k{marker}", label=label)
    axes.axline((0, 0), slope=1, color="grey", linestyle=":")
    axes.set(xlabel="False-positive rate", ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1))
    axes.set_title("Simulated data" * result.simulated)
    axes.legend(loc="lower right")
    figure.savefig(folder / ROC_FIGURE, dpi=200)
