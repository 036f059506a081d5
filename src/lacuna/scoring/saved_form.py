"""Lacuna's objects under the stable tags and fields of `saved_form.toml`, and back."""

import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from importlib.resources import files
from pkgutil import resolve_name
from typing import Any

from lacuna.pipeline.state import UnstorableError, attributes_of


@dataclass
class Stored:
    """An object as a saved model holds it, apart from any name in Lacuna's source."""

    tag: str
    fields: dict[str, Any]


@dataclass(frozen=True)
class Form:
    """One entry of `saved_form.toml`, which describes the keys."""

    path: str
    fields: frozenset[str]
    fitted: frozenset[str]
    optional: frozenset[str]
    attributes: dict[str, str]
    format_1: str | None

    def check(self, tag: str, names: set[str]) -> None:
        """Refuse an object whose field `names` are not those of this entry."""
        needed = self.fields | (self.fitted if names & self.fitted else frozenset())
        if unknown := names - needed - self.optional:
            raise UnstorableError(f"{tag} has the unknown field {min(unknown)}")
        if absent := needed - names:
            raise UnstorableError(f"{tag} lacks the field {min(absent)}")


@cache
def forms() -> dict[str, Form]:
    """The entry for each tag."""
    table = tomllib.loads((files("lacuna.scoring") / "saved_form.toml").read_text())
    return {
        tag: Form(
            entry["class"],
            frozenset(entry.get("fields", "").split()),
            frozenset(entry.get("fitted", "").split()),
            frozenset(entry.get("optional", "").split()),
            entry.get("attributes", {}),
            entry.get("format_1"),
        )
        for tag, entry in table.items()
    }


def tag_of(kind: type) -> str | None:
    """The tag of a class, or None for one that is not Lacuna's."""
    path = f"{kind.__module__}:{kind.__qualname__}"
    found = (tag for tag, form in forms().items() if form.path == path or _is_alias(form, kind))
    if (tag := next(found, None)) is None and path.startswith("lacuna."):
        raise UnstorableError(f"{path} has no entry in saved_form.toml")
    return tag


def _is_alias(form: Form, kind: type) -> bool:
    """Another package's class is listed under its public name, which is not its module's."""
    return not form.path.startswith("lacuna.") and resolve_name(form.path) is kind


def stored_form(value: Any) -> tuple[str, dict[str, Any]] | None:
    """An object's tag and fields, or None for another package's."""
    if (tag := tag_of(type(value))) is None:
        return None
    form = forms()[tag]
    names = {attribute: name for name, attribute in form.attributes.items()}
    content = {names.get(key, key): item for key, item in attributes_of(value).items()}
    form.check(tag, set(content))
    return tag, content


def restore(stored: Stored) -> Any:
    """The object that was stored. None of its code is run, and no field takes a default."""
    if (form := forms().get(stored.tag)) is None:
        raise UnstorableError(f"the tag {stored.tag!r} is unknown")
    form.check(stored.tag, set(stored.fields))
    instance = object.__new__(kind := resolve_name(form.path))
    vars(instance).update({form.attributes.get(n, n): item for n, item in stored.fields.items()})
    if is_dataclass(kind) and (unset := {each.name for each in fields(kind)} - {*vars(instance)}):
        raise UnstorableError(f"{stored.tag} has no stored field for the setting {min(unset)}")
    return instance


def transformed(value: Any, change: Callable[[Stored], Any]) -> Any:
    """A tree of containers, with `change` applied to each stored object from the inside out."""
    match value:
        case Stored(tag, content):
            return change(Stored(tag, transformed(content, change)))
        case dict():
            return {key: transformed(item, change) for key, item in value.items()}
        case list() | tuple() if type(value) in (list, tuple):
            return type(value)(transformed(item, change) for item in value)
    return value


def objects_in(value: Any, seen: set[int]) -> Iterator[Any]:
    """Another package's object and all that it holds, from the inside out."""
    if id(value) in seen or callable(value):
        return
    seen.add(id(value))
    content = value if isinstance(value, dict | list | tuple) else getattr(value, "__dict__", ())
    for item in list(content.values() if isinstance(content, dict) else content):
        yield from objects_in(item, seen)
    yield value
