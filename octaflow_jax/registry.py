"""Makes networks and tasks from their names and fields, as model folders store them."""

import importlib
from collections.abc import Mapping
from typing import Any

from octaflow_jax.errors import InputError


def build(
    kind: str, package: str, classes: Mapping[str, str], name: str, fields: Mapping[str, Any]
) -> Any:
    """An instance of `classes[name]`, from the module `name` of `package`."""
    if name not in classes:
        raise InputError(f"no {kind} {name!r}; choose from {', '.join(classes)}")
    chosen = getattr(importlib.import_module(f"{package}.{name}"), classes[name])
    return chosen(**{field: from_json(value) for field, value in fields.items()})


def from_json(value: Any) -> Any:
    """A field's value with tuples in place of JSON's lists."""
    return tuple(map(from_json, value)) if isinstance(value, list) else value
