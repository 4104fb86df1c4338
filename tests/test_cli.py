import os
import subprocess
import sys

import pytest

from octaflow_jax.launch import cli


def test_help_and_mistakes_load_no_numerical_library():
    script = (
        "import sys; from octaflow_jax.launch import cli\n"
        "for name in cli.COMMANDS:\n"
        "    assert cli.main([name, '--help']) == 0 and cli.main([name, '--oops']) == 2\n"
        "sys.exit(', '.join({'numpy', 'jax'} & set(sys.modules)) or 0)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ([], 0, "predict"),
        (["predcit"], 2, "no command 'predcit'"),
        (["predict", "a.png"], 2, "--out"),
        (["predict", "a.png", "--out", "b", "--precison", "x"], 2, "Did you mean: precision"),
        (["predict", "absent.png", "--out", "b"], 1, "absent.png: no such file"),
        (["convert", "absent", "--out", "b"], 1, "absent"),
    ],
)
def test_a_mistake_is_answered_in_words(octaflow, arguments, status, words):
    answer = octaflow(*arguments)
    assert answer[0] == status and words in answer[1]


def test_ctrl_c_ends_in_one_line(octaflow, monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(f"{cli.__package__}.convert.main", interrupted)
    status, output = octaflow("convert", "a", "--out", "b")
    assert status == 130 and output.count("\n") == 1
