"""Writes files laid out as the authors' checkpoints are."""

import csv
import zipfile

import numpy as np

from tests.reference import rule_weights


def ignored_tensors():
    with rule_weights.KEYS.open() as rows:
        return {
            row["name"]: np.zeros([int(side) for side in row["shape"].split("x")], np.int64)
            for row in csv.DictReader(rows, delimiter="\t")
            if row["role"] != "used"
        } | {"decoder.bottleneck.conv.weight": np.zeros((4, 4, 3, 3), np.float32)}


def save(tensors, path):
    """As `torch.save` wrote it on a GPU, under NumPy 1."""
    import torch

    content = {
        "global_step": 300,
        "model": {f"module.{name}": torch.from_numpy(value) for name, value in tensors.items()},
        "optimizer": {"state": {0: {"exp_avg": torch.zeros(3)}}, "param_groups": [{"lr": 1e-4}]},
        "best_eval_measures_lower_better": torch.ones(6),
        "best_eval_steps": np.zeros(9, np.int32),
    }
    fresh = path.with_name("fresh")
    torch.save(content, fresh)
    with zipfile.ZipFile(fresh) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            data = source.read(name)
            if name.endswith("data.pkl"):
                assert b"numpy._core" in data and b"X\x03\0\0\0cpu" in data
                data = data.replace(b"numpy._core", b"numpy.core")
                data = data.replace(b"X\x03\0\0\0cpu", b"X\x06\0\0\0cuda:0")
            target.writestr(name, data)
    fresh.unlink()
