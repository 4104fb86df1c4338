"""The recipe and the experiments of OCTA-Flow (Cheng et al., CVPR 2025), on a folder of pairs.

    octaflow train --config anesthetized --data PAIRS --workdir runs/anesthetized

On the authors' own data, which is not public, the paper reports Abs Rel / RMSE of 0.328 / 6.661
(anesthetized), 0.336 / 7.071 (awake) and 0.267 / 4.988 (simulated ODT).
"""

from octaflow_jax.datasets.description import DataSet
from octaflow_jax.experiments import Experiment
from octaflow_jax.inference.pretrained import SWIN_TINY
from octaflow_jax.tasks.flow import Flow
from octaflow_jax.training.config import Config, Optimizer

COLUMNS = "abs_rel", "rmse", "silog", "delta1"

METHODS: dict[str, dict[str, object]] = {
    "octaflow": {},
    "newcrfs": {"network": "newcrfs"},
    "ordinal_entropy": {"network": "newcrfs", "task.ordinal_weight": 1.0},
}
BRANCHES = {f"branches_{n}": {"options.branches": n} for n in (3, 4, 5, 6)}


def recipe(pairs: DataSet, learned_from: str) -> Config:
    return Config(
        task=Flow(protocol="published"),
        data={"pairs": pairs},
        network="octaflow",
        encoder=SWIN_TINY,
        optimizer=Optimizer(rate=2e-4, final_rate=2e-5, schedule="polynomial"),
        batch_size=8,
        epochs=50,
        select="min:abs_rel",
        validations=25,
        checkpoints=5,
        note=f"Learned from {learned_from}.",
    )


def anesthetized() -> Config:
    return recipe(DataSet(kind="pairs", name="anesthetized", fold=0), "anesthetized OCTA/ODT pairs")


def awake() -> Config:
    return recipe(DataSet(kind="pairs", name="awake", fold=0), "awake OCTA/ODT pairs")


def simulated_odt() -> Config:
    return recipe(DataSet(kind="simulated_odt", fold=0), "band-free ODT simulated from pairs")


def cross_validation() -> Experiment:
    return Experiment(_any_pairs(), {"octaflow": {}}, folds=(0, 1, 2, 3, 4), columns=COLUMNS)


def comparison() -> Experiment:
    return Experiment(_any_pairs(), METHODS, floors=True, columns=COLUMNS)


def ablation() -> Experiment:
    return Experiment(_any_pairs(), BRANCHES, columns=COLUMNS)


def _any_pairs() -> Config:
    return recipe(DataSet(kind="pairs", fold=0), "OCTA/ODT pairs")
