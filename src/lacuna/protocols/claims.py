"""A paper's claim, and what a study's results say of it."""

from dataclasses import dataclass
from typing import Literal

from lacuna.protocols.comparison import ALL_LABELS, ALL_SIZES, Comparison

HELD, DID_NOT_HOLD, NOT_TESTED = "held", "did not hold", "not tested"


@dataclass(frozen=True)
class Verdict:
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
        """`metrics` has the held-out figures of the jobs in the claim's part."""
        rivals = self.beats or self.matches or []
        if self.untestable or not {self.job, *rivals} <= metrics.keys():
            return Verdict(self.says, NOT_TESTED, self.untestable or "Its runs were left out.")
        if comparison is None or not rivals:
            value = metrics[self.job][self.metric]
            holds = self.within[0] <= value <= self.within[1]
            return Verdict(self.says, HELD if holds else DID_NOT_HOLD, f"{self.metric} {value:.3f}")
        tests = comparison.tests
        if (labels := self._where(list(tests["labels"]))) is None:
            return Verdict(self.says, NOT_TESTED, "There is no learning curve to test.")
        holds, evidence = True, []
        for rival in rivals:
            pair = tests[["first", "second"]].isin([self.job, rival]).all(axis="columns")
            [test] = tests[pair & (tests["labels"] == labels)].itertuples()
            holds &= test.better == self.job if self.beats else test.better != rival
            gain = test.difference if test.first == self.job else -test.difference
            evidence.append(f"{self.job} less {rival}: {gain:+.3f} (p = {test.adjusted_p:.2g})")
        where = "over all sizes" if labels == ALL_SIZES else f"with {labels} labels"
        text = f"{comparison.metric} {where}, {'; '.join(evidence)}"
        return Verdict(self.says, HELD if holds else DID_NOT_HOLD, text)

    def _where(self, tested: list[str]) -> str | None:
        if self.labels == ALL_LABELS or self.labels in tested:
            return self.labels
        return min(filter(str.isdigit, tested), key=int, default=None)
