"""`experiment=NAME`: the jobs of a paper's study that a source can support."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from omegaconf import DictConfig, OmegaConf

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


class Plan:
    """The jobs of a paper's study on one source, and the claims that they test.

    Args:
        overrides: The command's overrides, among them `experiment=NAME`.
        load: Returns an experiment's cohort, which decides what the source supports.

    Attributes:
        title: The paper's name.
        claims: What the paper says, in a form that the results can be held against.
        parts: For each task and part of the study, the overrides of each job by its name.
        left_out: Sentences that say what was left out or differs from the paper.
    """

    def __init__(self, overrides: Sequence[str], load: Callable[[Experiment], Cohort]) -> None:
        own, given = split_off("experiment", overrides)
        for override in given:
            if is_sweep(override) or key_of(override) in ("model", "imputer"):
                raise LacunaError(
                    f"an experiment chooses its own jobs, so it cannot take {override}"
                )
        if "protocol=imputation" in given:
            others = [f"protocol={name}" for name in ("cv", "holdout", "learning_curve")]
            raise ChoiceError("an experiment compares predictions of an outcome", others)
        study: Any = OmegaConf.to_container(compose(own).experiment)
        self._study, self._given = study, given
        self._configs: dict[tuple[str, ...], DictConfig] = {}
        self.title, self.left_out = study["title"], study["departures"]
        self.claims = [Claim(**claim) for claim in study["claims"]]
        self.parts: dict[tuple[str, str], dict[str, tuple[str, ...]]] = {}
        for task, experiment in self._tasks().items():
            self._add(task, load(experiment))
        if unused := [o for o in given if o not in self._in_use() and group_of(o) != key_of(o)]:
            raise LacunaError(f"no job of this experiment has the setting {key_of(unused[0])!r}")
        self.left_out = list(dict.fromkeys(self.left_out))

    def config(self, job: tuple[str, ...]) -> DictConfig:
        """Return the config that these overrides give. Each is composed only once."""
        if job not in self._configs:
            self._configs[job] = compose(job, complete=False)
        return self._configs[job]

    def _in_use(self) -> set[str]:
        return {each for jobs in self.parts.values() for job in jobs.values() for each in job}

    def _tasks(self) -> dict[str, Experiment]:
        """The user's task, or the paper's that the source has, or else the first other one."""
        if chosen := [o.partition("=")[2] for o in self._given if key_of(o) == "task"]:
            return {chosen[-1]: self._build(self._job([f"task={chosen[-1]}"], []))}
        found: dict[str, Experiment] = {}
        for task in self._study["tasks"] + self._study["other_tasks"]:
            is_papers = task in self._study["tasks"]
            try:
                if is_papers or not found:
                    found[task] = self._build(self._job([f"task={task}"], []))
                    if not is_papers:
                        self.left_out.append(f"task={task} stands in for the paper's.")
            except MismatchError:
                if is_papers:
                    self.left_out.append(
                        f"task={task} is left out: the source has no such outcome."
                    )
        if not found:
            raise LacunaError("the source has no outcome that this experiment can predict")
        return found

    def _add(self, task: str, cohort: Cohort) -> None:
        """Add this task's jobs to the plan, and name those that the cohort cannot support."""
        shared = [f"task={task}", *self._study["shared"]]
        changes = [own for when, own in self._study["adapt"].items() if _CONDITIONS[when](cohort)]
        shared += [override for change in changes for override in change.get("use", [])]
        for name, part in self._study["parts"].items():
            if "needs" in part and not _CONDITIONS[part["needs"]](cohort):
                self.left_out.append(f"'{name}' is left out: it needs {part['needs']}.")
                continue
            for label, own in part["jobs"].items():
                job = self._job(shared, [*part.get("shared", []), *own])
                try:
                    self._build(job)
                    self.parts.setdefault((task, name), {})[label] = job
                except MismatchError as error:
                    self.left_out.append(f"'{name}', {label}, is left out: {error.cause}.")
        self.left_out += [c["say"] for c in changes if set(c.get("use", [])) <= self._in_use()]

    def _job(self, shared: list[str], own: list[str]) -> tuple[str, ...]:
        """The study's choices yield to the user's, and those to the job's. The user's settings win.

        A setting inside one of the groups that vary goes only to the jobs that have it.
        """
        everything = [*shared, *self._given, *own]
        inner = [o for o in everything if group_of(o) in _VARIED and group_of(o) != key_of(o)]
        outer = {key_of(o): o for o in everything if o not in inner}
        last = {key_of(o): o for o in [*inner, *self._given] if o in inner}
        chosen = tuple(outer.values())
        graphs = [o for o in last.values() if "/" in key_of(o)]
        chosen += tuple(applicable(graphs, self.config(chosen)))
        settings = [o for o in last.values() if "/" not in key_of(o)]
        return (*chosen, *applicable(settings, self.config(chosen)))

    def _build(self, job: tuple[str, ...]) -> Experiment:
        try:
            return build_run(completed(self.config(job)))
        except ChoiceError as error:
            # The study chooses the model and the imputer, so the user needs another remedy.
            offers_those = {"model", "imputer"} & set(map(key_of, error.choices))
            if offers_those and (instead := list(self._remedies(job))):
                raise ChoiceError(error.cause, instead) from None
            raise

    def _remedies(self, job: Sequence[str]) -> Iterator[str]:
        """The choices that would let this job work, in place of one of the user's."""
        for group in (key for key in map(key_of, self._given) if key in _VARIED):
            _, others = split_off(group, job)
            for choice in (f"{group}={name}" for name in choices(group)):
                with suppress(LacunaError):
                    build(self.config((*others, choice)))
                    yield choice
