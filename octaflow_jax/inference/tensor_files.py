"""Reads named tensors from PyTorch, safetensors and `.npz` files, and from the model hub."""

import os
import pathlib
import pickle
import re
import zipfile

import numpy as np
import safetensors.numpy

from octaflow_jax.errors import InputError

Tensors = dict[str, np.ndarray]


def read_tensors(file: str | os.PathLike[str]) -> Tensors:
    """The tensors of a file, without any `module.` prefix. No code in the file is run.

    The kind is told by content, since the published checkpoints have no extension.
    """
    path = pathlib.Path(file)
    with path.open("rb") as stream:
        head = stream.read(9)
    try:
        if head.endswith(b"{"):
            tensors = safetensors.numpy.load_file(path)
        elif zipfile.is_zipfile(path) and _only_arrays(path):
            with np.load(path) as arrays:
                tensors = dict(arrays)
        else:
            tensors = _read_torch(path)
    except InputError:
        raise
    except Exception as error:  # Each library has its own errors for a broken file.
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{path}: not a whole PyTorch, safetensors or .npz file ({cause})"
        ) from error
    return {name.removeprefix("module."): tensor for name, tensor in tensors.items()}


def hub_or_file(source: str | os.PathLike[str]) -> Tensors:
    """The tensors of a local file, or of a Hugging Face model named `owner/name`."""
    path = pathlib.Path(source)
    is_name = re.fullmatch(r"[\w-]+/[\w.-]+", os.fspath(source))
    if path.exists() or not is_name or path.suffix in (".safetensors", ".npz", ".pth", ".pt"):
        return read_tensors(path)
    import huggingface_hub

    try:
        return read_tensors(huggingface_hub.hf_hub_download(str(source), "model.safetensors"))
    except OSError as error:
        raise InputError(
            f"{source}: no such file, and its model.safetensors could not be fetched from Hugging "
            f"Face ({type(error).__name__}); download it elsewhere and give the file"
        ) from error


def _only_arrays(path: pathlib.Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return all(name.endswith(".npy") for name in archive.namelist())


def _read_torch(path: pathlib.Path) -> Tensors:
    try:
        import torch
    except ImportError as error:
        raise InputError(
            f"{path}: not safetensors or .npz; PyTorch files need `pip install 'torch>=2.10'`"
        ) from error
    if torch.__version__ < "2.10":  # Its own version type compares by number.
        raise InputError(f"{path}: PyTorch before 2.10 cannot load files safely; upgrade it")
    # The published files keep their best scores in NumPy values, pickled by NumPy 1.
    rebuilders = np.zeros(0).__reduce__()[0], np.float64().__reduce__()[0]
    allowed: list = [np.ndarray, np.dtype, *(type(np.dtype(code)) for code in "ilqfd"), *rebuilders]
    allowed += [(f, f"numpy.core.multiarray.{f.__name__}") for f in rebuilders if callable(f)]
    try:
        with torch.serialization.safe_globals(allowed):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path}: not a PyTorch file of plain tensors; other objects are never loaded, since "
            "they can run code"
        ) from error
    return {name: t.detach().float().numpy() for name, t in content.get("model", content).items()}
