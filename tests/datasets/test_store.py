"""Stored data is exact, is never stale, and survives kills and races."""

import json
import os
import signal
import subprocess
import sys
from concurrent import futures

import numpy as np
import pytest

from octaflow_jax import DataSet, InputError, parallel, prepare
from octaflow_jax.datasets import builders, examples, store
from octaflow_jax.simulation.cortex import simulate_pair
from octaflow_jax.simulation.deband import simulate_odt
from tests.datasets.pairs import pair, write_pairs
from tests.io.samples import save


def assert_same(first, second):
    assert first.names == second.names and first.hashes == second.hashes
    for a, b in zip(first, second, strict=True):
        assert a.keys() == b.keys()
        for key in a:
            np.testing.assert_array_equal(a[key], b[key], strict=True)


def test_sixteen_bits_and_mixed_sizes_come_back_exactly(tmp_path):
    shapes = {"a": (50, 100), "b é": (62, 100), "c": (33, 47)}
    for name, shape in shapes.items():
        write_pairs(tmp_path, [name], shape)
    deep = pair("c", shapes["c"])[1]
    save(tmp_path / "octa/c.png", deep)
    save(tmp_path / "valid/c.png", deep > 9999)
    stored = prepare(tmp_path).all
    for example, (name, shape) in zip(stored, shapes.items(), strict=True):
        np.testing.assert_array_equal(example["odt"], pair(name, shape)[1], strict=True)
    np.testing.assert_array_equal(stored[0]["image"], pair("a", shapes["a"])[0])
    np.testing.assert_array_equal(np.rint(stored[2]["image"] * 257), deep)
    np.testing.assert_array_equal(stored[2]["valid"], deep > 9999)
    assert_same(stored, prepare(tmp_path, in_memory=True).all)
    with futures.ThreadPoolExecutor(4) as pool:
        assert [x["name"] for x in pool.map(stored.__getitem__, [0, 1, 2] * 9)] == [*shapes] * 9


def test_parquet_stands_in_where_array_record_is_absent(tmp_path, monkeypatch):
    monkeypatch.setattr(builders, "FILE_FORMAT", "parquet")
    write_pairs(tmp_path, "ab")
    assert_same(prepare(tmp_path).all, prepare(tmp_path, in_memory=True).all)


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_changed_file_is_never_served_stale(tmp_path, in_memory):
    odt = pair("a")[1]
    file = write_pairs(tmp_path, "a") / "odt/a.png"
    save(file, odt, compress_level=0)
    before = file.stat()
    prepare(tmp_path, in_memory=in_memory)
    save(file, odt[::-1], compress_level=0)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size
    np.testing.assert_array_equal(prepare(tmp_path, in_memory=in_memory).all[0]["odt"], odt[::-1])


def test_one_preparation_serves_every_fold(tmp_path, monkeypatch):
    first = prepare(write_pairs(tmp_path, "abcde"))
    monkeypatch.delattr(examples, "_read")
    assert prepare(tmp_path, fold=3, ungrouped=True).location == first.location


def test_a_changed_generator_or_option_changes_the_key(monkeypatch):
    dataset = DataSet("synthetic_cortex")
    keys = {store.content_key(d, []) for d in (dataset, DataSet(dataset.kind, options=(("a", 1),)))}
    monkeypatch.setattr(
        store, "_digest", lambda f, real=store._digest: f.name == "trees.py" or real(f)
    )
    assert len({*keys, store.content_key(dataset, [])}) == 3


def test_synthetic_and_simulated_sets_hold_what_their_generators_give(tmp_path):
    options = (("shape", (64, 96)), ("state", "awake"))
    example = prepare(DataSet("synthetic_cortex", count=2, seed=3, options=options)).all[1]
    truth = simulate_pair(3_000_001, (64, 96), "awake")
    for key, field in {
        "image": "octa",
        "odt": "odt",
        "speed": "speed",
        "vessels": "vessels",
    }.items():
        np.testing.assert_array_equal(example[key], getattr(truth, field))
    save(tmp_path / "octa/1.png", truth.octa)
    save(tmp_path / "odt/1.png", truth.odt)
    simulated = prepare(tmp_path, kind="simulated_odt", name="awake")
    assert "octaflow_pairs/awake_simulated_odt" in simulated.location
    np.testing.assert_array_equal(
        simulated.all[0]["odt"], simulate_odt(example["image"], truth.odt)
    )
    assert not np.array_equal(simulated.all[0]["odt"], prepare(tmp_path).all[0]["odt"])


def test_an_unknown_generator_option_is_named():
    with pytest.raises(InputError, match="no option colour; it has size"):
        prepare(DataSet("synthetic_retina", options=(("colour", 1),)))


def test_worker_processes_give_the_same_examples(tmp_path, monkeypatch):
    expected = prepare(write_pairs(tmp_path, "abcdefg")).all
    monkeypatch.setattr(parallel, "WORTH_SECONDS", 0)
    monkeypatch.setattr(parallel, "cores", lambda: 2)
    assert_same(prepare(tmp_path, in_memory=True).all, expected)


KILLED = """
import os, signal, sys, octaflow_jax.io
octaflow_jax.io.write_json = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
octaflow_jax.prepare(sys.argv[1])
"""


def test_a_killed_or_damaged_preparation_is_made_again(tmp_path):
    expected = prepare(write_pairs(tmp_path, "ab"), in_memory=True).all
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    killed = subprocess.run([sys.executable, "-c", KILLED, tmp_path], env=environment)
    assert killed.returncode == -signal.SIGKILL
    for _ in range(2):
        shards = list(tmp_path.glob(".cache/**/*-of-*"))
        assert shards
        for shard in shards:
            shard.write_bytes(shard.read_bytes()[:99])
        assert_same(prepare(tmp_path).all, expected)


def test_of_two_preparations_at_once_one_is_kept(tmp_path, monkeypatch):
    build, faster = builders.build, []

    def overtaken(*arguments):
        monkeypatch.setattr(builders, "build", build)
        faster.append(prepare(tmp_path))
        return build(*arguments)

    monkeypatch.setattr(builders, "build", overtaken)
    slower = prepare(write_pairs(tmp_path, "ab"))
    assert_same(slower.all, faster[0].all)
    assert len(list(tmp_path.glob(".cache/**/*-of-*"))) == 1


def test_a_file_that_changes_during_preparation_is_not_stored(tmp_path, monkeypatch):
    def interfere(*arguments, build=builders.build):
        save(tmp_path / "odt/a.png", pair("z")[1])
        return build(*arguments)

    monkeypatch.setattr(builders, "build", interfere)
    with pytest.raises(InputError, match="changed while"):
        prepare(write_pairs(tmp_path, "ab"))
    assert not [file for file in (tmp_path / ".cache").rglob("*") if file.is_file()]


def test_newer_data_and_an_unwritable_folder_get_one_line(tmp_path, octaflow):
    prepare(write_pairs(tmp_path, "a"))
    [ready] = tmp_path.glob(".cache/**/ready.json")
    ready.write_text(json.dumps({"version": store.FORMAT_VERSION + 1}))
    for flags, cause in (([], "newer OctaFlow"), (["--prepared", ready], "cannot store")):
        status, output = octaflow("prepare", "--data", tmp_path, *flags)
        assert (status, output.count("\n")) == (1, 1) and cause in output


def test_data_and_prepared_folders_in_a_bucket(tmp_path, bucket, monkeypatch):
    root = write_pairs(tmp_path / "pairs", ["m1/a", "m2/b"])
    save(root / "odt/m1/a.png", pair("m1/a")[1], format="TIFF")
    for file in root.rglob("*.png"):
        bucket.pipe(f"gs://bucket/pairs/{file.relative_to(root)}", file.read_bytes())
    expected = prepare(root, in_memory=True).all
    assert_same(prepare("gs://bucket/pairs", prepared="gs://bucket/prepared").all, expected)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another host"))
    monkeypatch.delattr(builders, "build")
    again = prepare("gs://bucket/pairs", prepared="gs://bucket/prepared")
    assert again.location.startswith("gs://bucket/prepared/pairs-")
    assert_same(again.all, expected)
