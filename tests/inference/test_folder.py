import json

import chex
import numpy as np
import pytest

from octaflow_jax import InputError, models
from octaflow_jax.inference.folder import BUNDLED, SavedModel, read_model, save_model

KERNEL = np.arange(6, dtype=np.float32).reshape(2, 3).T
SAVED = SavedModel(
    "compact", {"widths": [8, 32]}, {"params": {"a": {"kernel": KERNEL}}}, "flow", frozenset("xy")
)


def edit(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def test_a_model_reads_back_from_its_folder_or_its_workdir(tmp_path):
    save_model(tmp_path / "model", SAVED)
    for folder in (tmp_path / "model", tmp_path):
        saved = read_model(folder)
        chex.assert_trees_all_equal(saved.variables, SAVED.variables)
        assert (saved.options["widths"], saved.seen, saved.task) == ([8, 32], {"x", "y"}, "flow")
        assert saved.options["branches"] == 3  # A default, which must not be left to the reader.


@pytest.mark.parametrize(
    "harm, cause",
    [
        (lambda description, weights: weights.unlink(), "weights.safetensors is missing"),
        (lambda description, weights: description.unlink(), "has no model.json"),
        (lambda description, weights: description.write_text("{"), "damaged"),
        (lambda description, weights: description.write_text("[]"), "damaged"),
        (lambda description, weights: weights.write_bytes(weights.read_bytes()[:-3]), "damaged"),
        (
            lambda description, weights: weights.write_bytes(weights.read_bytes()[:-1] + b"?"),
            "checksum",
        ),
        (lambda description, weights: edit(description, options={}), "checksum"),
        (lambda description, weights: edit(description, format_version=2, more=1), "upgrade"),
    ],
)
def test_a_faulty_folder_is_named_in_one_line(tmp_path, harm, cause):
    save_model(tmp_path, SAVED)
    harm(tmp_path / "model.json", tmp_path / "weights.safetensors")
    with pytest.raises(InputError, match=cause) as raised:
        read_model(tmp_path)
    assert str(tmp_path) in str(raised.value) and "\n" not in str(raised.value)


@pytest.mark.parametrize("name", ["cortex", "retina"])
def test_bundled_models_are_small_and_have_a_card(name):
    assert (BUNDLED / name / "weights.safetensors").stat().st_size <= 4_000_000
    assert (BUNDLED / name / "README.md").exists()
    saved = read_model(name)
    assert saved.note and saved.seen
    # `cortex` is stored as release 0.1.0 wrote it, before the compact network had this field.
    assert saved.options.keys() | {"detail"} == models.build(saved.network).options.keys()
