"""What each of a representation's columns comes from, is called, and is for."""

from typing import Any

import numpy as np

from lacuna.core.blocks import Blocks
from lacuna.core.privacy import RARE
from lacuna.core.schema import CATEGORIES, NUMBERS
from lacuna.features.featuriser import Featuriser

EMBEDDING, MARKS = "embedding", "gaps in numbers"  # the blocks that a representation adds
_ENDS = {NUMBERS: "", CATEGORIES: "", MARKS: " missing"}  # of the columns' names
_JOINT = {NUMBERS: "all numeric descriptors, embedded", CATEGORIES: "all categories, embedded"}
_ROLES = {"numeric": "number", "words": "words"}


def variables(blocks: Blocks, featuriser: Featuriser, embedding: Any) -> list[str]:
    """The featuriser and the embedding, if there is one, are fitted."""
    fields, found = featuriser.descriptors_.categories, []
    for name, columns in blocks.layout.items():
        if name == EMBEDDING and embedding is not None:
            attributes = [_JOINT.get(each, each) for each in embedding.layout_]
            attributes += ["place in the graph"] * embedding.identity
            found += np.repeat(attributes, embedding.dim).tolist()
        elif name == CATEGORIES:
            found += [max((f for f in fields if c.startswith(f"{f}=")), key=len) for c in columns]
        else:
            found += columns if name in (NUMBERS, MARKS) else [name] * len(columns)
    rare = set(featuriser.rare_)
    return [RARE if name in rare else name for name in found]


def names(blocks: Blocks, variables: list[str]) -> list[str]:
    """A category's has no level: those are patients' values."""
    ends = [
        _ENDS.get(name, f"_{column.removeprefix('all_')}")
        for name, columns in blocks.layout.items()
        for column in columns
    ]
    return list(map(str.__add__, variables, ends))


def roles(blocks: Blocks, variables: list[str], embedded: bool) -> list[str]:
    owners = [(name, block.kind) for name, block in blocks.by_name.items() for _ in block.columns]
    return [
        "embedding" if embedded and name == EMBEDDING else _ROLES.get(kind, f"category {variable}")
        for (name, kind), variable in zip(owners, variables, strict=False)
    ]
