"""A command imports only what it needs."""

import subprocess
import sys

import pytest

from tests.backends.server.test_harness_backends import scripted

RUN = """
import sys
from lm_eval_stance.cli.main import main
try:
    print(main(sys.argv[1:]), file=sys.stderr)
finally:
    print("MODULES", *sys.modules)
"""
HEAVY = {"torch", "transformers", "lm_eval", "pandas", "sklearn", "datasets", "pyarrow"}


def imported(tmp_path, command):
    (tmp_path / "p.csv").write_text("text\nYes\n")
    run = [sys.executable, "-c", RUN, *command.split()]
    done = subprocess.run(run, cwd=tmp_path, capture_output=True, text=True)
    return set(done.stdout.partition("MODULES")[2].split()) & HEAVY, done.stderr.splitlines()[-1:]


@pytest.mark.parametrize(
    "command",
    [
        "--help",
        "label p.csv --target a --text-column body --output o.csv",
        "label p.csv --output o.csv",
        "label p.csv --target a --output p.csv",
        "label p.csv --target a --scheme best --output o.csv",
        "sweep --model a --tasks stance_semevl",
        "sweep --model a --limit none",
        "finetune --model a --train semevl --output o",
        "score absent.csv --dataset demo",
        "report absent",
        "shares absent.csv",
        "sample absent.csv --output o.csv",
    ],
)
def test_help_and_a_bad_argument_import_nothing_heavy(tmp_path, command):
    heavy, last_line = imported(tmp_path, command)
    assert not heavy
    # Help says nothing there. A refusal is one line, and then our exit code or argparse's silence.
    assert last_line in ([], ["1"]) if "none" not in command else last_line[0].startswith("error:")
    assert bool(last_line) == (command != "--help")


def test_a_baseline_needs_no_neural_library_and_a_server_no_torch(tmp_path):
    heavy, code = imported(tmp_path, "sweep --model target --tasks stance_demo")
    assert heavy <= {"sklearn", "pandas", "pyarrow"} and code == ["0"]  # for the references
    with scripted(lambda _: {"message": {"content": "for"}}) as url:
        model = "--backend local-chat-completions --model m --apply-chat-template --model-args "
        command = f"label p.csv --target a --output o.csv {model} base_url={url}"
        assert imported(tmp_path, command) == ({"lm_eval"}, ["0"])
