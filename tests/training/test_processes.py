"""Results do not depend on the layout of devices and hosts, nor on being killed."""

import os
import pathlib
import shutil
import socket
import subprocess
import sys

import chex
import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest

from octaflow_jax.inference.folder import read_model
from tests.training import toy
from tests.training.worker import LONG, TWO_STEPS


def run(commands, devices):
    """Runs workers side by side; returns their exit statuses and outputs."""
    flags = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices), "XLA_FLAGS": ""}
    workers = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.training.worker", *map(str, command)],
            cwd=pathlib.Path(__file__).parents[2],
            env=os.environ | flags,
            stdout=subprocess.PIPE,
            text=True,
        )
        for command in commands
    ]
    try:
        outputs = [worker.communicate(timeout=600)[0] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    return [worker.returncode for worker in workers], outputs


def state(workdir, step):
    with ocp.CheckpointManager(workdir / "checkpoints") as manager:
        return manager.restore(step, args=ocp.args.StandardRestore())["state"]


def without_last_step(workdir, copy):
    shutil.copytree(workdir, copy)
    shutil.rmtree(copy / "checkpoints/2")


def assert_same_run(found, expected):
    for split in ("train", "validation"):
        for entry, reference in zip(toy.log(found, split), toy.log(expected, split), strict=True):
            for name in reference.keys() - {"steps_per_second", "input_wait"}:
                assert entry[name] == pytest.approx(reference[name], rel=1e-5), name
    # After one step, Adam's first moment is a tenth of the gradient.
    first = [
        jax.tree.map(lambda x: 10 * x, state(run, 1)["optimizer"]) for run in (found, expected)
    ]
    chex.assert_trees_all_close(*first, rtol=1e-5, atol=1e-5)
    chex.assert_trees_all_close(state(found, 2), state(expected, 2), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("processes", [1, 2])
def test_four_devices_in_one_or_two_processes_agree_with_one_device(tmp_path, processes):
    toy.train(tmp_path / "one", TWO_STEPS)
    without_last_step(tmp_path / "one", tmp_path / "resumed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    hosts = [(address, 0), (address, 1)] if processes == 2 else [()]
    statuses, _ = run([("layout", tmp_path, *host) for host in hosts], 4 // processes)

    assert_same_run(tmp_path / "fresh", tmp_path / "one")
    assert_same_run(tmp_path / "resumed", tmp_path / "one")
    without_last_step(tmp_path / "fresh", tmp_path / "back")
    toy.train(tmp_path / "back", TWO_STEPS)
    assert_same_run(tmp_path / "back", tmp_path / "one")

    assert statuses == [143] * processes
    assert toy.saves(tmp_path / "stopped") == {"5" if processes == 1 else "7"}


def test_a_swin_network_with_stochastic_depth_agrees_on_one_and_four_devices(tmp_path):
    assert run([("swin", tmp_path)], 4)[0] == [0]
    one, four = (dict(np.load(tmp_path / f"{count}.npz")) for count in (1, 4))
    for part in ("loss", "batch_stats", "gradients/encoder", "gradients"):
        a, b = (np.hstack([x[k].ravel() for k in one if k.startswith(part)]) for x in (one, four))
        assert np.linalg.norm(a - b) < 1e-5 * np.linalg.norm(a), part


def test_a_run_killed_at_random_moments_ends_as_an_unbroken_one(tmp_path):
    unbroken = toy.train(tmp_path / "unbroken", LONG)
    statuses, (moments,) = run([("killed", tmp_path / "run")], 1)
    assert statuses == [0] and len(moments.split()) >= 3 and "torn" in moments
    chex.assert_trees_all_equal(state(tmp_path / "run", 60), state(tmp_path / "unbroken", 60))
    assert read_model(tmp_path / "run").checksum() == unbroken.checksum()
    assert toy.log(tmp_path / "run", "validation") == toy.log(tmp_path / "unbroken", "validation")
