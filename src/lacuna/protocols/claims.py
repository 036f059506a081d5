"""A paper's claim, and what a study's results say of it."""

from dataclasses import dataclass
from typing import Literal

from lacuna.evaluation.metrics import metric_name
from lacuna.protocols.comparison import ALL_LABELS, Comparison

HELD, DID_NOT_HOLD, NOT_TESTED = "held", "did not hold", "not tested"


@dataclass(frozen=True)
class Verdict:
    """What a claim `says`, whether it held on these data, and the figures that decided it."""

    says: str
    verdict: str
    evidence: str


@dataclass
class Claim:
    """That `job` beats each of `beats`, is not beaten by `matches`, or has a `metric` `within`.

    Attributes:
        task: None is whichever the study ran.
        labels: Where a learning curve is read.
        untestable: Why no run can test it.
    """

    says: str
    part: str = ""
    task: str | None = None
    job: str = ""
    beats: list[str] | None = None
    matches: list[str] | None = None
    labels: Literal["fewest", "all sizes", "all"] = "all"
    metric: str = ""
    within: tuple[float, float] = (0, 0)
    untestable: str = ""

    def judge(self, comparison: Comparison | None, metrics: dict[str, dict[str, float]]) -> Verdict:
        """Decide whether the claim held, given the held-out `metrics` of its part's jobs."""
        rivals = self.beats or self.matches or []
        if self.untestable or not {self.job, *rivals} <= metrics.keys():
            return Verdict(self.says, NOT_TESTED, self.untestable or "Its runs were left out.")
        if comparison is None or not rivals:
            value = metrics[self.job][self.metric]
            holds = self.within[0] <= value <= self.within[1]
            found = f"{self.job}'s {metric_name(self.metric)} is {value:.3f}."
            return Verdict(self.says, HELD if holds else DID_NOT_HOLD, found)
        tests = comparison.tests
        if (labels := self._where(list(tests["labels"]))) is None:
            return Verdict(self.says, NOT_TESTED, "There is no learning curve to test.")
        holds, evidence = True, []
        for rival in rivals:
            pair = tests[["first", "second"]].isin([self.job, rival]).all(axis="columns")
            [test] = tests[pair & (tests["labels"] == labels)].itertuples()
            holds &= test.better == self.job if self.beats else test.better != rival
            evidence.append(comparison.sentence(test))
        return Verdict(self.says, HELD if holds else DID_NOT_HOLD, " ".join(evidence))

    def _where(self, tested: list[str]) -> str | None:
        if self.labels == ALL_LABELS or self.labels in tested:
            return self.labels
        return min(filter(str.isdigit, tested), key=int, default=None)
