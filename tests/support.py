"""A scripted model, and short ways to run tasks."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

import lm_eval
from lm_eval.api.model import LM
from lm_eval.tasks import TaskManager

from lm_eval_stance.harness.plugin import TASKS_FOLDER

PAPER = {"stance_protocol": "paper"}  # no more room, and no second question


class ScriptedLM(LM):
    """Answers by `reply(prompt)` and scores by `likelihood(prompt, word)`, noting every call."""

    def __init__(self, reply=lambda prompt: "for", likelihood=None):
        super().__init__()
        self.reply, self.likelihood = reply, likelihood
        self.calls = []

    def generate_until(self, requests):
        self.calls.append([request.args for request in requests])
        return [self.reply(request.args[0]) for request in requests]

    def loglikelihood(self, requests):
        if self.likelihood is None:
            raise NotImplementedError("this model only generates")
        if requests:
            self.calls.append([request.args for request in requests])
        return [(self.likelihood(*request.args), False) for request in requests]

    def loglikelihood_rolling(self, requests):
        raise NotImplementedError

    tokenizer_name = "scripted"

    def apply_chat_template(self, chat_history, add_generation_prompt=True):
        turns = "".join(f"[{turn['role']}]{turn['content']}" for turn in chat_history)
        return turns + "[assistant]" * add_generation_prompt


def task_manager(metadata=None):
    """Without lm-eval's own tasks, which take seconds to index."""
    return TaskManager(include_path=str(TASKS_FOLDER), include_defaults=False, metadata=metadata)


def evaluate(lm, *tasks, metadata=None, **options):
    return lm_eval.simple_evaluate(
        lm, tasks=list(tasks), task_manager=task_manager(metadata), **options
    )


def samples(results, task=None, filter_name="none"):
    """(row, record) pairs."""
    logged = results["samples"][task or next(iter(results["samples"]))]
    return [
        (sample["doc"], json.loads(sample["filtered_resps"][0]))
        for sample in logged
        if sample["filter"] == filter_name
    ]


def records(results, task=None, filter_name="none"):
    return [record for _, record in samples(results, task, filter_name)]


def task_record(results):
    (config,) = results["configs"].values()
    return config["metadata"]["stance_record"]


def statement(prompt):
    """The post being judged."""
    return prompt.rpartition("statement: ")[2].partition("\n")[0]


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def in_two_processes(module, *arguments, cwd=None):
    launch = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"]
    launch += ["--main_process_port", str(free_port()), "-m", module]
    done = subprocess.run(
        [sys.executable, *launch, *arguments],
        cwd=cwd,
        env=os.environ | {"ACCELERATE_USE_CPU": "1", "GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr
    return done


def on_two_machines(module, *arguments):
    """Starts a launcher for each, on loopback, with one process apiece."""
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu"]
    launch += ["--num_machines", "2", "--num_processes", "2", "--main_process_ip", "127.0.0.1"]
    launch += ["--main_process_port", str(free_port())]
    return [
        subprocess.Popen(
            [*launch, "--machine_rank", rank, "-m", module, *arguments],
            env=os.environ | {"ACCELERATE_USE_CPU": "1", "GLOO_SOCKET_IFNAME": "lo"},
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        for rank in "01"
    ]


def changed(command, changes):
    """The command with these options in place of its own, since one may not be given twice."""
    for option in re.findall(r"--[\w-]+", changes):
        command = re.sub(rf" {option} [^-\s]\S*", "", command)
    return f"{command} {changes}"
