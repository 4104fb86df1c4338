"""Reads and changes the fields of nested configs by dotted paths, such as `optimizer.rate`."""

import ast
import dataclasses
import json
import typing
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from octaflow_jax.errors import InputError

T = TypeVar("T")


def override(config: T, changes: Mapping[str, Any]) -> T:
    """A copy of `config` with each path set. Text is parsed to the field's type.

    In a path, `*` stands for every entry of a mapping, as in `data.*.fold`.
    """
    for path, value in changes.items():
        config = _replace(config, path.split("."), value, Any, path)
    return config


def flatten(config: Any) -> dict[str, Any]:
    """Every field of a config by its path, as JSON would give it back."""
    flat: dict[str, Any] = {}
    for name, value in _entries(config).items():
        if dataclasses.is_dataclass(value) or isinstance(value, Mapping):
            flat |= {f"{name}.{path}": leaf for path, leaf in flatten(value).items()}
        else:
            flat[name] = json.loads(json.dumps(value, default=str))
    return flat


def _entries(node: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(node):
        return {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
    return dict(node)


def _replace(node: Any, names: list[str], value: Any, kind: Any, path: str) -> Any:
    if not names:
        return _parse(value, kind, path) if isinstance(value, str) else value
    name, *rest = names
    if isinstance(node, Mapping):
        entry_kind = (typing.get_args(kind) or [Any])[-1]
        if not rest:
            return {**node, name: _replace(None, [], value, entry_kind, path)}
        if name == "*":
            return {k: _replace(v, rest, value, entry_kind, path) for k, v in node.items()}
        if isinstance(node.get(name), Mapping):  # a stage's changes, which are keyed by whole paths
            return {**node, name: {**node[name], ".".join(rest): value}}
    elif not dataclasses.is_dataclass(node):
        raise InputError(f"cannot set {path}: {node!r} has no fields")
    entries = _entries(node)
    if name not in entries:
        raise InputError(f"cannot set {path}: no {name!r}; choose from {', '.join(entries)}")
    if isinstance(node, Mapping):
        return {**node, name: _replace(node[name], rest, value, Any, path)}
    changed = _replace(entries[name], rest, value, typing.get_type_hints(type(node))[name], path)
    return dataclasses.replace(typing.cast(Any, node), **{name: changed})


def _parse(text: str, kind: Any, path: str) -> Any:
    """The value of type `kind` that `text` spells."""
    if kind is str:
        return text
    try:
        value = ast.literal_eval(
            text.title() if text.lower() in ("true", "false", "none") else text
        )
    except (ValueError, SyntaxError):
        value = text
    if isinstance(value, list):
        value = tuple(value)
    if typing.get_origin(kind) is tuple and not isinstance(value, tuple):
        value = tuple(filter(None, value.split(","))) if isinstance(value, str) else (value,)
    for candidate in (value, text):
        if _fits(candidate, kind):
            return candidate
    expected = kind.__name__ if isinstance(kind, type) else str(kind).removeprefix("typing.")
    raise InputError(f"cannot set {path} to {text!r}: expected {expected}")


def _fits(value: Any, kind: Any) -> bool:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return True
    if origin is Literal:
        return value in parts
    if origin is tuple:
        if not isinstance(value, tuple):
            return False
        parts = parts[:1] * len(value) if parts[-1] is ... else parts
        return len(parts) == len(value) and all(map(_fits, value, parts))
    if origin is Mapping:
        return isinstance(value, Mapping)
    if parts:  # a union
        return any(_fits(value, part) for part in parts)
    return type(value) in (int, float) if kind is float else type(value) is kind
