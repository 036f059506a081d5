"""What Lacuna must find out about a model from another package."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from lacuna.core.errors import LacunaError


def holds(model: Any, kind: type) -> bool:
    """Whether an estimator is of this class, or has a part that is."""
    return any(isinstance(part, kind) for part in (model, *model.get_params().values()))


def takes_gaps(model: Any) -> bool:
    """Whether a model can be given gaps. A pipeline can if any of its steps might fill them."""
    if not isinstance(model, Pipeline):
        inner = model.get_params(deep=False).get("estimator")  # as a search or a calibrator has
        is_wrapper = isinstance(inner, Pipeline)
        return takes_gaps(inner) if is_wrapper else get_tags(model).input_tags.allow_nan
    homes = [type(step).__module__ for _, step in model.steps[:-1] if step != "passthrough"]
    fillers = ("sklearn.impute", "sklearn.compose", "sklearn.pipeline")
    may_fill = any(home.startswith(fillers) or not home.startswith("sklearn.") for home in homes)
    return may_fill or takes_gaps(model[-1])


@contextmanager
def refusing_for(model: Any, X: Any) -> Iterator[None]:
    """Report the model's complaint about its input `X`, with what the user needs to mend it."""
    try:
        yield
    except (ValueError, KeyError) as error:
        given = "an array of standardised numbers and one-hot categories, without column names"
        if names := list(getattr(X, "columns", ())):
            more = f" and {len(names) - 20:,} more" if names[20:] else ""
            given = f"a data frame with the columns {', '.join(names[:20])}{more}"
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise LacunaError(
            f"{type(model).__name__} could not be fitted: {cause}. It is given {given}"
        ) from error
