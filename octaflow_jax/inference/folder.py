"""Model folders: `model.json` describes the network, `weights.safetensors` holds its variables."""

import dataclasses
import json
import os
import pathlib
import zlib
from typing import Any

import numpy as np
import safetensors.numpy
from flax import traverse_util

from octaflow_jax import io, models
from octaflow_jax.errors import InputError

FORMAT_VERSION = 1
BUNDLED = pathlib.Path(__file__).with_name("bundled")
DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"
WORKDIR_MODEL = "model"
_CHECKSUM = "checksum"


@dataclasses.dataclass(frozen=True)
class SavedModel:
    """Everything that a model folder holds.

    Attributes:
        network: A name in `models.NETWORKS`.
        options: The network's fields.
        variables: Its Flax variables, by collection.
        task: The task that it was trained for.
        seen: The content hashes of the images that it was trained or selected on.
        note: What it learned from, in a sentence that goes with its results.
        info: Other facts of its making, as JSON values.
    """

    network: str
    options: dict[str, Any]
    variables: dict[str, Any] = dataclasses.field(repr=False)
    task: str
    seen: frozenset[str] = dataclasses.field(default=frozenset(), repr=False)
    note: str = ""
    info: dict[str, Any] = dataclasses.field(default_factory=dict)

    def tensors(self) -> dict[str, np.ndarray]:
        flat = traverse_util.flatten_dict(self.variables, sep="/")
        return {name: np.asarray(flat[name], order="C") for name in sorted(flat)}

    def checksum(self) -> int:
        """A CRC-32 of all that decides the predictions."""
        crc = zlib.crc32(json.dumps([self.network, self.options], sort_keys=True).encode())
        for name, tensor in self.tensors().items():
            crc = zlib.crc32(tensor.data, zlib.crc32(f"{name}{tensor.shape}".encode(), crc))
        return crc


def save_model(folder: str | os.PathLike[str], saved: SavedModel) -> None:
    """Writes a model folder. Each file is replaced whole, and the description comes last."""
    path = io.as_path(folder)
    # Defaults are written out, so that a later change to one cannot alter a stored model.
    options = models.build(saved.network, **saved.options).options
    saved = dataclasses.replace(saved, options=options)
    tensors = saved.tensors() | {_CHECKSUM: np.array([saved.checksum()], np.int64)}
    io.write_bytes(path / WEIGHTS, safetensors.numpy.save(tensors))
    fields = {name: getattr(saved, name) for name in ("network", "options", "task", "note", "info")}
    io.write_json(
        path / DESCRIPTION, {"format_version": FORMAT_VERSION, **fields, "seen": sorted(saved.seen)}
    )


def read_model(model: str | os.PathLike[str]) -> SavedModel:
    """Reads a bundled model by name, a model folder, or the model of a training workdir."""
    folder = _locate(model)
    fields = io.read_stored(folder / DESCRIPTION, FORMAT_VERSION) or {}
    try:
        del fields["format_version"]
        tensors = safetensors.numpy.load((folder / WEIGHTS).read_bytes())
        checksum = tensors.pop(_CHECKSUM).item()
        variables = traverse_util.unflatten_dict(tensors, sep="/")
        saved = SavedModel(variables=variables, seen=frozenset(fields.pop("seen")), **fields)
    except FileNotFoundError as error:
        raise InputError(f"{folder}: the model is incomplete, {WEIGHTS} is missing") from error
    except (ValueError, LookupError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(f"{folder}: the model is damaged ({error!r})") from error
    if saved.checksum() != checksum:
        raise InputError(f"{folder}: the model is damaged (its checksum does not match)")
    return saved


def bundled_names() -> list[str]:
    """These mean the bundled models, even where there is a folder of such a name."""
    return sorted(path.parent.name for path in BUNDLED.glob(f"*/{DESCRIPTION}"))


def _locate(model: str | os.PathLike[str]) -> pathlib.Path:
    if model in bundled_names():
        return BUNDLED / model
    path = io.as_path(model)
    if path.is_file():
        raise InputError(f"{model}: a model is a folder; `octaflow convert` imports a checkpoint")
    for folder in (path, path / WORKDIR_MODEL):
        if (folder / DESCRIPTION).exists():
            return folder
    cause = f"has no {DESCRIPTION}" if path.exists() else "does not exist"
    raise InputError(
        f"{model} {cause}: give a model folder, a workdir that has saved a checkpoint, "
        f"or one of {', '.join(bundled_names())}"
    )
