"""The TPU script's dry run. Its PATH holds no gcloud, so nothing can reach the cloud."""

import pathlib
import shlex
import shutil
import subprocess

import pytest

SCRIPT = pathlib.Path(__file__).parents[2] / "launch/tpu.sh"


@pytest.fixture
def dry_run(tmp_path):
    for tool in ("dirname", "cat"):
        (tmp_path / tool).symlink_to(shutil.which(tool))

    def run(*arguments):
        command = [shutil.which("bash"), SCRIPT, "--dry_run", *arguments]
        return subprocess.run(command, env={"PATH": tmp_path}, capture_output=True, text=True)

    return run


def test_set_up_reaches_every_worker(dry_run):
    lines = dry_run("--project", "lab", "pod", "zone-b", "setup").stdout.splitlines()
    remote = [set(shlex.split(line)) for line in lines if line.startswith("gcloud")]
    assert len(remote) == 4 and "jax[tpu]" in lines[-1]
    assert all({"--worker=all", "--zone=zone-b", "--project=lab"} <= words for words in remote)


def test_flags_reach_the_workers_as_they_were_typed(dry_run):
    flags = ["--config", "awake", "--workdir", "gs://b/r", "--set", "note=it's $HOME; a b"]
    *words, command = shlex.split(dry_run("pod", "zone-b", "train", *flags).stdout)
    assert words[:6] == ["gcloud", "compute", "tpus", "tpu-vm", "ssh", "pod"]
    remote = shlex.split(command)
    assert "--worker=all" in words and remote[remote.index("--multihost") + 1 :][:6] == flags


def test_a_workdir_that_the_workers_do_not_share_is_refused(dry_run):
    result = dry_run("pod", "zone-b", "train", "--config", "awake", "--workdir", "run")
    assert (result.returncode, result.stdout) == (2, "") and "gs://" in result.stderr
