"""A search's Optuna study, written so that a kill at any moment loses and repeats nothing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import optuna
from optuna.distributions import FloatDistribution
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy.exc import SQLAlchemyError

from lacuna.config.search import Search
from lacuna.core.errors import LacunaError, StoreError

DATABASE = "study.db"
_TRIES_FOR_A_NEW_POINT = 100
optuna.logging.set_verbosity(optuna.logging.ERROR)


class Proposer:
    """Chooses the settings of a search's next trial from the earlier trials and the seed alone.

    A sampler that lived as long as the process would repeat its first trials after a restart.
    """

    def __init__(self, search: Search, direction: Any) -> None:
        self.distributions, self.direction = search.distributions(), direction
        self._sampler, self._seed = search.sampler_class(), search.seed
        try:
            self([])
        except (TypeError, ValueError) as error:
            raise LacunaError(f"hydra.sweeper.sampler: {str(error).splitlines()[0]}") from None

    def __call__(self, earlier: Sequence[FrozenTrial]) -> dict[str, Any] | None:
        """Settings that no earlier trial had, or None if no more can be found."""
        for attempt in range(_TRIES_FOR_A_NEW_POINT):
            seed = hash((self._seed, len(earlier), attempt)) % 2**32
            sampler: Any = optuna.samplers.RandomSampler if attempt else self._sampler
            scratch = optuna.create_study(sampler=sampler(seed=seed), direction=self.direction)
            scratch.add_trials([] if attempt else earlier)
            params = scratch.ask(self.distributions).params
            for name, each in self.distributions.items():
                if isinstance(each, FloatDistribution):  # rounded, to be read by people
                    rounded = float(f"{params[name]:.{12 if each.step else 3}g}")
                    params[name] = min(max(rounded, each.low), each.high)
            if all(params != trial.params for trial in earlier):
                return params
        return None


@contextmanager
def storage_errors() -> Iterator[None]:
    """Turn a failure of Optuna's database into a one-line `StoreError`."""
    try:
        yield
    except (SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise StoreError(f"cannot use the search's storage: {cause}") from error


def open_storage(url: str | None, folder: Path) -> optuna.storages.RDBStorage:
    """Optuna's database at this URL or, without one, in the search's folder."""
    url = url or f"sqlite:///{quote(str(folder), safe='/:')}/{DATABASE}"
    try:
        # A server may drop a connection during a long trial.
        return optuna.storages.RDBStorage(url, {"pool_pre_ping": True})
    except (ImportError, ValueError) as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        if isinstance(error, ImportError):
            cause += "; the extra 'postgresql' installs its driver"
        raise LacunaError(f"cannot open the search's storage: {cause}") from None


class Trials:
    """The stored trials of one search.

    Args:
        name: The study's name in the storage.
        identity: The search's identity. A study that holds another search's trials is refused.
        queued: The settings of the first trials. `propose` chooses those of the rest.
    """

    def __init__(
        self,
        storage: optuna.storages.RDBStorage,
        name: str,
        identity: str,
        propose: Proposer,
        queued: Sequence[dict[str, Any]],
    ) -> None:
        self._propose, self._queued = propose, queued
        self.study = optuna.create_study(
            storage=storage, study_name=name, direction=propose.direction, load_if_exists=True
        )
        if not len(self) and self.study.direction.name.lower() == propose.direction:
            self.study.set_user_attr("search", identity)
        if self.study.user_attrs.get("search") != identity:
            raise LacunaError(
                f"the study {name!r} is a search of other settings or data; choose another "
                "hydra.sweeper.study_name"
            )

    def __len__(self) -> int:
        return len(self.study.trials)

    def running(self) -> list[FrozenTrial]:
        """The trials that have their settings but no score yet."""
        return self.study.get_trials(states=[TrialState.RUNNING])

    def add(self) -> bool:
        """Store a new trial with its settings, in one transaction. False if none is left."""
        earlier = self.study.trials
        is_queued = len(earlier) < len(self._queued)
        params = self._queued[len(earlier)] if is_queued else self._propose(earlier)
        if params is not None:
            given: Any = {"params": params, "distributions": self._propose.distributions}
            self.study.add_trial(optuna.create_trial(state=TrialState.RUNNING, **given))
        return params is not None

    def finish(self, number: int, value: float | None) -> None:
        """Store a trial's score. None marks the trial as failed."""
        self.study.tell(number, value, TrialState.FAIL if value is None else TrialState.COMPLETE)

    def best(self) -> FrozenTrial | None:
        """The first of the trials with the best score, or None if no trial has a score."""
        sign = 1 if self._propose.direction == "minimize" else -1
        done = self.study.get_trials(states=[TrialState.COMPLETE])
        return min(done, key=lambda trial: sign * trial.values[0], default=None)
