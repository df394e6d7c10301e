"""llama.cpp's real server, with the weights that our `hf` path runs."""

import json
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
import requests
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.gguf_file import write_gguf
from tests.support import free_port

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"

pytestmark = pytest.mark.skipif(not shutil.which("llama-server"), reason="no llama-server")


@pytest.fixture(scope="module")
def llama_server(tmp_path_factory):
    parts = AutoModelForCausalLM.from_pretrained(SMOL), AutoTokenizer.from_pretrained(SMOL)
    file = write_gguf(*parts, tmp_path_factory.mktemp("gguf") / "smol.gguf", half=False)
    port = free_port()
    command = f"llama-server -m {file} --host 127.0.0.1 --port {port} -c 1024 -np 1 -t 1"
    command += " --cache-type-k f32 --cache-type-v f32 --flash-attn off"
    with subprocess.Popen(command.split(), stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                with suppress(requests.ConnectionError):
                    if requests.get(f"http://127.0.0.1:{port}/health", timeout=5).ok:
                        break
                time.sleep(0.1)
            yield f"--server http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def test_it_labels_with_probabilities_and_says_what_is_too_long(stance, llama_server):
    Path("posts.csv").write_text(f"text\nI love this tax\n{' '.join(map(str, range(900)))}\n")
    command = f"label posts.csv --target tax {llama_server} --output out.csv"
    assert "serves smol.gguf, not llama3" in stance(f"{command} --model llama3").err
    assert stance(f"{command} --model smol").code == 0
    table = pd.read_csv("out.csv")
    assert list(table.stance_status) == ["ok", "too long"]
    assert table[f"stance_p_{table.stance[0]}"][0] > 1 / 3
    record = json.loads(Path("out.csv.stance.json").read_text())
    assert (
        "grammar" in record["request_settings"]["in_a_follow_up"]
        and record["usage"]["input_tokens"] > 50
    )


def test_it_reasons_as_our_hf_path_does(stance, llama_server):
    sweep = "sweep --tasks stance_demo_cot --limit 2 --gen-kwargs max_gen_toks=6"
    local = f"--model {SMOL} --apply-chat-template --model-args dtype=float32"
    outputs = []
    for folder, model in (("served", f"{llama_server} --model smol"), ("local", local)):
        assert stance(f"{sweep} {model} --output {folder}").code == 0
        (samples,) = Path(folder).glob("*/samples*")
        logged = [json.loads(json.loads(line)["filtered_resps"][0]) for line in samples.open()]
        outputs.append([step["output"] for record in logged for step in record["steps"]])
    assert outputs[0] == outputs[1] and len(outputs[0]) >= 4
