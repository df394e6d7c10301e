"""No key reaches a file or the terminal."""

import json
import os
import subprocess
import sys
import traceback
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pandas as pd
import pytest
import yaml

import lm_eval_stance
from lm_eval_stance.core.secrets import without_secrets
from tests.support import serving

NAMES = ["api_key", "OPENAI_API_KEY", "apiKey", "apikey", "x-api-key", "key", "token", "HF_TOKEN"]
NAMES += ["auth_token", "client_secret", "Password", "Authorization", "subscription_key"]
MARK = "hush4hush"


@pytest.mark.parametrize("name", NAMES)
def test_a_secret_is_removed_under_any_spelling_at_any_depth(name):
    kept = {"think_end_token": "</t>", "add_bos_token": True, "tokenizer": "a", "max_tokens": 1}
    assert without_secrets({name: "x", "more": [{name: "x"}]} | kept) == {"more": [{}]} | kept


def server(failures):
    """Quotes the request back when it refuses one, as real servers do."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            received.append(f"{self.path} {self.headers['Authorization']}")
            fails = len(received) in failures
            answer = {"choices": [{"index": 0, "message": {"content": "for"}}]}
            self.send_response(401 if fails else 200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"error": received[-1]} if fails else answer).encode())

        def log_message(self, *_):
            pass

    received = []
    return serving(Handler), received


def arguments(url, concurrent, login=""):
    address = f"{url.replace('://', f'://{login}')}/v1/chat/completions?key={MARK}-query"
    secrets = {name: f"{MARK}-{n}" for n, name in enumerate(NAMES)}
    return {"base_url": address, "num_concurrent": concurrent, "max_retries": 2, **secrets}


def as_text(pairs):
    return ",".join(f"{name}={value}" for name, value in pairs.items())


def assert_hidden(folder, *printed):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != "run.yaml"]
    assert [path for path in files if MARK.encode() in path.read_bytes() + bytes(path)] == []
    assert [line for text in printed for line in text.splitlines() if MARK in line] == []


@pytest.mark.parametrize("fails", [False, True], ids=["one request fails", "all fail"])
def test_lm_evals_command(tmp_path, fails):
    running, received = server(range(3, 99) if fails else [3])
    with running as url:
        config = {"model": "local-chat-completions", "tasks": ["stance_demo_cot"], "limit": 2}
        config |= {"apply_chat_template": True, "gen_kwargs": {"api_key": f"{MARK}-gen"}}
        (tmp_path / "run.yaml").write_text(yaml.safe_dump(config))
        options = "--config run.yaml --output_path out --log_samples --show_config --use_cache c"
        done = subprocess.run(
            [sys.executable, "-m", "lm_eval", *options.split(), "-a", as_text(arguments(url, 2))],
            cwd=tmp_path,
            env=os.environ | {"OPENAI_API_KEY": f"{MARK}-env", "LMEVAL_LOG_LEVEL": "DEBUG"},
            capture_output=True,
            text=True,
        )
    assert (done.returncode, len(list(tmp_path.glob("out/*/*")))) == ((1, 0) if fails else (0, 2))
    assert received[0].endswith(f"?key={MARK}-query Bearer {MARK}-env")
    assert ("401" in done.stderr) if fails else ("1 failed" in done.stderr)
    assert_hidden(tmp_path, done.stdout, done.stderr)


@pytest.mark.parametrize("failures", [(), range(99), range(3, 99)])
def test_our_commands(stance, tmp_path, caplog, monkeypatch, failures):
    monkeypatch.setenv("OPENAI_API_KEY", f"{MARK}-env")
    Path("posts.csv").write_text("text\nYes\n")
    with server(failures)[0] as url:
        args = arguments(url, 1, login=f"ann:{MARK}-login@") | {"max_retries": 1}
        model = "--backend local-chat-completions --model m --apply-chat-template"
        model += f" --model-args {as_text(args)}"
        printed = [
            *stance(f"label posts.csv --target t --output o.csv {model}")[1:],
            *stance(f"sweep --tasks stance_demo_fsp --limit 1 {model}")[1:],
            *stance("report runs --output r.html --output r.csv")[1:],
            *stance(f"report runs --api-key {MARK}-stray")[1:],
        ]
        options = {"backend": "local-chat-completions", "apply_chat_template": True}
        try:
            frame = pd.DataFrame({"text": ["Yes"]})
            found = lm_eval_stance.label(frame, target="t", model="m", model_args=args, **options)
            printed.append(str(found.attrs))
        except lm_eval_stance.StanceError:
            printed.append(traceback.format_exc())
    assert Path("r.html").exists() == (not failures)
    assert_hidden(tmp_path, *printed, caplog.text)


def test_a_report_drops_the_keys_in_an_old_result(stance, tmp_path):
    stored = next(Path(__file__).parent.glob("stored/0.3.0/runs/model/results*"))
    for n in range(2):
        content = json.loads(stored.read_text())
        content["config"]["model_args"] |= {"OPENAI_API_KEY": f"{MARK}{n}", "seed": n}
        content["config"]["gen_kwargs"] = {"api_key": f"{MARK}{n}"}
        Path(f"results{n}.json").write_text(json.dumps(content))
    done = stance("report . --output out/r.html --output out/r.csv")
    assert "seed=1" in done.out
    assert_hidden(tmp_path / "out", done.out, done.err)
