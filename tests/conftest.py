import gc
import logging
import os
import pickle
import shlex
from collections import namedtuple
from pathlib import Path
from urllib.parse import urlparse

import pytest

from tests import tiny_models
from tests.mock_server import MockServer

Finished = namedtuple("Finished", "code out err")
REAL_DATA = Path(os.environ.get("STANCE_DATA_DIR") or "no-data").absolute()


def pytest_addoption(parser):
    parser.addoption("--mock-rows", type=int, default=400, help="rows for the failing server")


def pytest_collection_finish():
    """Spares what every test would repeat: sweeping the libraries, and parsing task files."""
    from lm_eval.tasks import _index

    gc.freeze()
    gc.set_threshold(20_000)
    load, kept = _index.load_yaml, {}

    def load_once(path, **options):
        key = path, Path(path).stat().st_mtime_ns, *options.items()
        if not Path(path).is_relative_to(Path(__file__).parents[1]):
            return load(path, **options)
        if key not in kept:
            kept[key] = pickle.dumps(load(path, **options))
        return pickle.loads(kept[key])

    _index.load_yaml = load_once


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a skip is a failure, unless it is for a GPU or for data that cannot be shipped."""
    report = yield
    is_excused = any(word in str(report.longrepr) for word in ("GPU", "STANCE_DATA_DIR"))
    if os.environ.get("STANCE_NO_SKIPS") and report.skipped and not is_excused:
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def short_rests(monkeypatch):
    """Between the tries of a request that fails."""
    monkeypatch.setattr("lm_eval_stance.backends.server.endpoint.FIRST_REST", 0.004)


@pytest.fixture(autouse=True)
def data_folder(tmp_path, tmp_path_factory, monkeypatch):
    """An empty data folder, with downloads from anywhere but loopback made to fail the test."""
    from lm_eval_stance.datasets import store

    download = store._get

    def loopback_only(url):
        assert urlparse(url).hostname == "127.0.0.1", f"a test tried to download {url}"
        return download(url)

    monkeypatch.setattr(store, "_get", loopback_only)
    monkeypatch.setenv("STANCE_DATA_DIR", str(tmp_path / "data"))
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("lm_eval_stance.labelling.output.user_cache_path", lambda name: cache)
    shared = tmp_path_factory.getbasetemp()  # as baselines take long to fit
    monkeypatch.setattr("lm_eval_stance.evaluation.references.user_cache_path", lambda _: shared)
    return tmp_path / "data"


@pytest.fixture
def real_data(data_folder, monkeypatch):
    from lm_eval_stance.datasets.catalog import DATASETS

    files = [file for dataset in DATASETS.values() for file in dataset.files]
    if not all((REAL_DATA / file.path).exists() for file in files):
        pytest.skip("STANCE_DATA_DIR does not hold the real datasets")
    monkeypatch.setenv("STANCE_DATA_DIR", str(REAL_DATA))
    return REAL_DATA


@pytest.fixture
def quick_runs(monkeypatch):
    """For tests of something else: no baselines on whole datasets, and no room to ramble."""
    monkeypatch.setattr("lm_eval_stance.evaluation.task.references", lambda *_: {})
    monkeypatch.setattr("lm_eval_stance.prompts.budgets.EXPLAINING_TOKENS", 60)


@pytest.fixture
def warnings_logged(caplog):
    """Our warnings so far. lm-eval may stop its logger from propagating to pytest's."""
    logger = logging.getLogger("lm_eval.stance")
    logger.addHandler(caplog.handler)
    yield lambda: "\n".join(r.getMessage() for r in caplog.records if r.name == logger.name)
    logger.removeHandler(caplog.handler)


@pytest.fixture(scope="session")
def tiny_llama(tmp_path_factory):
    return tiny_models.save("llama", tmp_path_factory.mktemp("llama"))


@pytest.fixture
def server():
    with MockServer() as running:
        yield running


@pytest.fixture
def no_environment_info(monkeypatch):
    """lm-eval takes a second to list the machine's packages in each result."""
    monkeypatch.setattr("lm_eval.evaluator.add_env_info", lambda results: None)


@pytest.fixture
def stance(tmp_path, monkeypatch, capsys, no_environment_info):
    """Runs a `stance` command in an empty folder, and gives its exit code and what it printed."""
    from lm_eval_stance.cli.main import main

    def run(command):
        capsys.readouterr()
        try:
            code = main(shlex.split(command))
        except SystemExit as refusal:
            code = refusal.code
        return Finished(code, *capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return run


@pytest.fixture
def posts_at_once(monkeypatch):
    """Sets how many posts a labelling job asks about before it saves them."""
    from lm_eval_stance.predictors.prompted import PromptedPredictor

    def choose(count):
        fixed = property(lambda _: count, lambda *_: None)
        monkeypatch.setattr(PromptedPredictor, "posts_at_once", fixed, raising=False)

    return choose


@pytest.fixture
def scripted(monkeypatch):
    """The model behind every `--backend scripted`. Set its `reply` and `likelihood`."""
    from tests.support import ScriptedLM

    lm = ScriptedLM()
    monkeypatch.setattr("lm_eval_stance.backends.lm.loading.get_model", lambda _: lambda **_: lm)
    return lm
