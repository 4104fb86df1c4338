"""OCTA-Net from a folder of masks to a scored model, through the public functions."""

import json

import chex
import numpy as np
from PIL import Image

import octaflow_jax
from octaflow_jax.inference.folder import read_model
from octaflow_jax.launch import configs


def write_scans(folder, seeds):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        label = np.repeat(rng.random((8, 1)) < 0.35, 4, 0) | np.repeat(rng.random(8) < 0.2, 4)
        image = np.clip(60 + 120 * label + rng.normal(0, 25, label.shape), 0, 255)
        for name, values in {"image": image, "label": 255 * label}.items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(values.astype(np.uint8)).save(folder / name / f"{seed}.png")


def test_one_launch_trains_both_stages_and_the_model_learns(tmp_path):
    write_scans(tmp_path / "scans", range(10))
    changes = {
        "data.scans.path": str(tmp_path / "scans"),
        "data.scans.in_memory": True,
        "data.scans.validation": 0,
        "options.width": 8,
        "options.depths": (1,),
        "options.centreline": False,
        "task.crop": (32, 32),
        "optimizer.rate": 1e-2,
        "batch_size": 4,
        "steps": 80,
        "select": "last",
        "checkpoints": 1,
    }
    run = tmp_path / "run"
    model = octaflow_jax.train(octaflow_jax.configure(configs.named("octanet"), changes), run).model

    for kind, tree in read_model(run / "coarse").variables.items():
        assert set(model.saved.variables[kind]) == {"coarse", "fine"}
        chex.assert_trees_all_equal(tree["coarse"], model.saved.variables[kind]["coarse"])
    write_scans(tmp_path / "scans", range(10, 14))
    octaflow_jax.evaluate(
        model, tmp_path / "scans", tmp_path / "out", pictures=1, data_options={"in_memory": True}
    )
    scores = json.loads((tmp_path / "out" / "metrics.json").read_text())
    assert (scores["images"], scores["left_out"]) == (4, 10)
    assert scores["tolerant_dice"] >= scores["dice"] > 0.9 and scores["auc"] > 0.97
