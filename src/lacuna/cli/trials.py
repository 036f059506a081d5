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


def propose(search: Search, earlier: Sequence[FrozenTrial]) -> dict[str, Any] | None:
    """Return settings that no earlier trial had, or None if no more can be found.

    They depend only on the earlier trials and the search's seed. A sampler that lived as long as
    the process would repeat its first trials after a restart.
    """
    distributions = search.distributions()
    for attempt in range(_TRIES_FOR_A_NEW_POINT):
        seed = hash((search.seed, len(earlier), attempt)) % 2**32
        sampler = optuna.samplers.RandomSampler(seed) if attempt else search.new_sampler(seed)
        scratch = optuna.create_study(sampler=sampler, direction=search.direction)
        scratch.add_trials([] if attempt else earlier)
        params = scratch.ask(distributions).params
        for name, each in distributions.items():
            if isinstance(each, FloatDistribution):  # rounded, to be read by people
                rounded = float(f"{params[name]:.{12 if each.step else 3}g}")
                params[name] = min(max(rounded, each.low), each.high)
        if all(params != trial.params for trial in earlier):
            return params
    return None


def check_sampler(search: Search) -> None:
    """Refuse settings of the sampler with which it cannot propose a first trial."""
    try:
        propose(search, [])
    except (TypeError, ValueError) as error:
        raise LacunaError(f"hydra.sweeper.sampler: {str(error).splitlines()[0]}") from None


def add_trial(study: optuna.Study, search: Search) -> bool:
    """Store a new trial with its settings, in one transaction. Return False if none is left."""
    if (params := propose(search, study.trials)) is not None:
        given: Any = {"params": params, "distributions": search.distributions()}
        study.add_trial(optuna.create_trial(state=TrialState.RUNNING, **given))
    return params is not None


def best_trial(study: optuna.Study) -> FrozenTrial | None:
    """Return the first of the trials with the best score, or None if no trial has a score."""
    # Optuna's own best_trial leaves a tie to the database.
    done = study.get_trials(states=[TrialState.COMPLETE])
    return next((trial for trial in done if trial.value == study.best_value), None)


@contextmanager
def storage_errors() -> Iterator[None]:
    """Turn a failure of Optuna's database into a one-line `StoreError`."""
    try:
        yield
    except (SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise StoreError(f"cannot use the search's storage: {cause}") from error


def open_study(search: Search, identity: str, folder: Path) -> optuna.Study:
    """Open or create the search's study, in its own storage or else in the search's `folder`.

    Args:
        identity: The search's identity. A study that holds another search's trials is refused.
    """
    url = search.storage or f"sqlite:///{quote(str(folder), safe='/:')}/{DATABASE}"
    try:
        # A server may drop a connection during a long trial.
        storage = optuna.storages.RDBStorage(url, {"pool_pre_ping": True})
    except (ImportError, ValueError) as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        if isinstance(error, ImportError):
            cause += "; the extra 'postgresql' installs its driver"
        raise LacunaError(f"cannot open the search's storage: {cause}") from None
    name = search.study_name or identity
    study = optuna.create_study(
        storage=storage, study_name=name, direction=search.direction, load_if_exists=True
    )
    if not study.trials and study.direction.name.lower() == search.direction:
        study.set_user_attr("search", identity)
    if study.user_attrs.get("search") != identity:
        raise LacunaError(
            f"the study {name!r} is a search of other settings or data; choose another "
            "hydra.sweeper.study_name"
        )
    return study
