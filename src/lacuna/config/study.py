"""`experiment=NAME`: the jobs of a paper's study that a source can support."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from omegaconf import OmegaConf

from lacuna.config.build import Experiment, build, build_run
from lacuna.config.compose import completed, compose, is_sweep
from lacuna.config.groups import choices
from lacuna.config.overrides import applicable, group_of, key_of, split_off
from lacuna.core.cohort import Cohort
from lacuna.core.errors import ChoiceError, LacunaError, MismatchError
from lacuna.protocols.claims import Claim

_VARIED = ("task", "features", "imputer", "model", "protocol")
# What a study's `adapt` and a part's `needs` may name.
_CONDITIONS: dict[str, Callable[[Cohort], bool]] = {
    "series": lambda cohort: not cohort.events.empty,
    "no_notes": lambda cohort: cohort.notes.empty,
    "no_admission_text": lambda cohort: "admission_text" not in cohort.episodes,
    "no_gaps": lambda c: (
        c.events.empty and c.descriptors.select_dtypes("number").notna().all(axis=None)
    ),
    "own_split": lambda cohort: "held_out" in cohort.episodes,
}


@dataclass
class Plan:
    """The jobs of a paper's study on one source, and the claims that they test.

    Attributes:
        parts: For each task and part of the study, the overrides of each job by its name.
        left_out: Sentences that say what was left out or differs from the paper.
    """

    title: str
    claims: list[Claim]
    parts: dict[tuple[str, str], dict[str, tuple[str, ...]]] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)

    @property
    def overrides(self) -> set[str]:
        """Every override that any of the jobs has."""
        return {each for jobs in self.parts.values() for job in jobs.values() for each in job}

    @classmethod
    def of(
        cls, overrides: Sequence[str], config_dir: str | None, load: Callable[[Experiment], Cohort]
    ) -> Self:
        """Plan the study that the overrides choose.

        Args:
            load: Returns an experiment's cohort, which decides what the source supports.
        """
        own, given = split_off("experiment", overrides)
        for override in given:
            if is_sweep(override) or key_of(override) in ("model", "imputer"):
                raise LacunaError(
                    f"an experiment chooses its own jobs, so it cannot take {override}"
                )
        if "protocol=imputation" in given:
            others = [f"protocol={name}" for name in choices("protocol") if name != "imputation"]
            raise ChoiceError("an experiment compares predictions of an outcome", others)
        study: Any = OmegaConf.to_container(
            compose([o.lstrip("+") for o in own], config_dir).experiment
        )
        plan = cls(
            study["title"], [Claim(**claim) for claim in study["claims"]], {}, study["departures"]
        )
        planner = _Planner(study, given, config_dir)
        for task, experiment in planner.tasks(plan.left_out).items():
            planner.add(plan, task, load(experiment))
        if unused := [o for o in given if o not in plan.overrides and group_of(o) != key_of(o)]:
            raise LacunaError(f"no job of this experiment has the setting {key_of(unused[0])!r}")
        plan.left_out = list(dict.fromkeys(plan.left_out))
        return plan


@dataclass
class _Planner:
    study: dict[str, Any]
    given: list[str]
    config_dir: str | None
    configs: dict[tuple[str, ...], Any] = field(default_factory=dict)

    def tasks(self, left_out: list[str]) -> dict[str, Experiment]:
        """The user's task, or the paper's that the source has, or else the first other one."""
        if chosen := [o.partition("=")[2] for o in self.given if key_of(o) == "task"]:
            return {chosen[-1]: self._build(self._job([f"task={chosen[-1]}"], []))}
        found: dict[str, Experiment] = {}
        for task in self.study["tasks"] + self.study["other_tasks"]:
            is_papers = task in self.study["tasks"]
            try:
                if is_papers or not found:
                    found[task] = self._build(self._job([f"task={task}"], []))
                    if not is_papers:
                        left_out.append(f"task={task} stands in for the paper's.")
            except MismatchError:
                if is_papers:
                    left_out.append(f"task={task} is left out: the source has no such outcome.")
        if not found:
            raise LacunaError("the source has no outcome that this experiment can predict")
        return found

    def add(self, plan: Plan, task: str, cohort: Cohort) -> None:
        """Add this task's jobs to the plan, and name those that the cohort cannot support."""
        shared = [f"task={task}", *self.study["shared"]]
        changes = [own for when, own in self.study["adapt"].items() if _CONDITIONS[when](cohort)]
        shared += [override for change in changes for override in change.get("use", [])]
        for name, part in self.study["parts"].items():
            if "needs" in part and not _CONDITIONS[part["needs"]](cohort):
                plan.left_out.append(f"'{name}' is left out: it needs {part['needs']}.")
                continue
            for label, own in part["jobs"].items():
                job = self._job(shared, [*part.get("shared", []), *own])
                try:
                    self._build(job)
                    plan.parts.setdefault((task, name), {})[label] = job
                except MismatchError as error:
                    plan.left_out.append(f"'{name}', {label}, is left out: {error.cause}.")
        plan.left_out += [c["say"] for c in changes if set(c.get("use", [])) <= plan.overrides]

    def _job(self, shared: list[str], own: list[str]) -> tuple[str, ...]:
        """The study's choices yield to the user's, and those to the job's. The user's settings win.

        A setting inside one of the groups that vary goes only to the jobs that have it.
        """
        everything = [*shared, *self.given, *own]
        inner = [o for o in everything if group_of(o) in _VARIED and group_of(o) != key_of(o)]
        outer = {key_of(o): o for o in everything if o not in inner}
        last = {key_of(o): o for o in [*inner, *self.given] if o in inner}
        graphs = applicable(
            [o for o in last.values() if "/" in key_of(o)], self._compose(*outer.values())
        )
        settings = [o for o in last.values() if "/" not in key_of(o)]
        return (
            *outer.values(),
            *graphs,
            *applicable(settings, self._compose(*outer.values(), *graphs)),
        )

    def _compose(self, *overrides: str) -> Any:
        if overrides not in self.configs:
            self.configs[overrides] = compose(overrides, self.config_dir, complete=False)
        return self.configs[overrides]

    def _build(self, job: Sequence[str]) -> Experiment:
        try:
            return build_run(completed(self._compose(*job)))
        except ChoiceError as error:
            # The study chooses the model and the imputer, so the user needs another remedy.
            offers_those = {"model", "imputer"} & set(map(key_of, error.choices))
            if offers_those and (instead := list(self._remedies(job))):
                raise ChoiceError(error.cause, instead) from None
            raise

    def _remedies(self, job: Sequence[str]) -> Iterator[str]:
        """The choices that would let this job work, in place of one of the user's."""
        for group in (key for key in map(key_of, self.given) if key in _VARIED):
            _, others = split_off(group, job)
            for choice in (f"{group}={name}" for name in choices(group)):
                with suppress(LacunaError):
                    build(self._compose(*others, choice))
                    yield choice
