"""A search's Optuna study, written so that a kill at any moment loses and repeats nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import optuna
from optuna.distributions import FloatDistribution
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy.exc import SQLAlchemyError

from lacuna.core.errors import LacunaError, StoreError

_TRIES_FOR_A_NEW_POINT = 100


def propose(
    distributions: dict[str, Any], earlier: list[FrozenTrial], direction: Any, seed: int
) -> dict[str, Any] | None:
    """Settings that no earlier trial had. They depend only on those trials and the seed."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for attempt in range(_TRIES_FOR_A_NEW_POINT):
        own = hash((seed, len(earlier), attempt)) % 2**32
        sampler: Any = optuna.samplers.RandomSampler if attempt else optuna.samplers.TPESampler
        scratch = optuna.create_study(sampler=sampler(seed=own), direction=direction)
        scratch.add_trials([] if attempt else earlier)
        params = scratch.ask(distributions).params
        for name, each in distributions.items():
            if isinstance(each, FloatDistribution) and each.step is None:  # to be read by people
                params[name] = min(max(float(f"{params[name]:.3g}"), each.low), each.high)
        if all(params != trial.params for trial in earlier):
            return params
    return None


@contextmanager
def storage_errors() -> Iterator[None]:
    try:
        yield
    except (SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise StoreError(f"cannot use search.storage: {cause}") from error


class Trials:
    def __init__(
        self, storage: str, name: str, distributions: dict[str, Any], minimise: bool, seed: int
    ) -> None:
        self._distributions, self._seed = distributions, seed
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        direction: Any = "minimize" if minimise else "maximize"
        try:
            # A server may drop a connection during a long trial.
            database = optuna.storages.RDBStorage(storage, {"pool_pre_ping": True})
            self.study = optuna.create_study(
                storage=database, study_name=name, direction=direction, load_if_exists=True
            )
        except (ImportError, ValueError) as error:
            cause = str(error.__cause__ or error).splitlines()[0]
            hint = "; the extra 'postgresql' installs its driver" * isinstance(error, ImportError)
            raise LacunaError(f"cannot open search.storage: {cause}{hint}") from None

    def __len__(self) -> int:
        return len(self.study.trials)

    def running(self) -> list[FrozenTrial]:
        return self.study.get_trials(states=[TrialState.RUNNING])

    def add(self) -> bool:
        """Store a new trial with its settings, in one transaction. False if none is left."""
        params = propose(self._distributions, self.study.trials, self.study.direction, self._seed)
        if params is not None:
            given: Any = {"params": params, "distributions": self._distributions}
            self.study.add_trial(optuna.create_trial(state=TrialState.RUNNING, **given))
        return params is not None

    def finish(self, number: int, value: float | None) -> None:
        self.study.tell(number, value, TrialState.FAIL if value is None else TrialState.COMPLETE)

    def best(self) -> FrozenTrial | None:
        """Of equal trials, the first."""
        sign = 1 if self.study.direction == optuna.study.StudyDirection.MINIMIZE else -1
        done = self.study.get_trials(states=[TrialState.COMPLETE])
        return min(done, key=lambda trial: sign * trial.values[0], default=None)
