import gzip
import hashlib
import io
import json
import multiprocessing
import shutil
import tarfile
import time
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler

import pytest

from lm_eval_stance import StanceError
from lm_eval_stance.datasets import store
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.dataset import SourceFile
from lm_eval_stance.datasets.pheme import PHEME
from tests.support import free_port, serving

CONTENT = b"some rows\n" * 1000


@pytest.fixture
def server():
    hits = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            hits.append(self.path)
            body = CONTENT.upper() if self.path == "/wrong" else CONTENT
            self.send_response(404 if self.path == "/gone" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            time.sleep(0.5 * (self.path == "/slow"))
            self.wfile.write(body[:100] if self.path == "/cut" else body)

    with serving(Handler) as url:
        yield url, hits


def dataset_at(*urls, name="semeval"):
    file = SourceFile("set/rows.txt", hashlib.sha256(CONTENT).hexdigest(), urls)
    return replace(DATASETS[name], files=(file,))


def test_a_missing_open_dataset_is_downloaded_once(server, data_folder):
    url, hits = server
    for _ in range(2):
        (path,) = store.verified_paths(dataset_at(f"{url}/ok"), data_folder)
    assert (path.read_bytes(), hits) == (CONTENT, ["/ok"])


def test_nothing_is_downloaded_in_offline_mode(server, data_folder, monkeypatch):
    url, hits = server
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(StanceError, match="HF_HUB_OFFLINE is set"):
        store.verified_paths(dataset_at(f"{url}/ok"), data_folder)
    assert not hits


@pytest.mark.parametrize("fault", ["wrong", "gone", "cut", "offline"])
def test_a_failed_download_leaves_nothing_and_the_next_mirror_is_tried(server, data_folder, fault):
    url, _ = server
    bad = f"http://127.0.0.1:{free_port()}/" if fault == "offline" else f"{url}/{fault}"
    with pytest.raises(StanceError, match=r"^[^\n]*run: stance data fetch semeval$"):
        store.verified_paths(dataset_at(bad), data_folder)
    assert [path for path in data_folder.glob("set/*") if path.suffix != ".lock"] == []
    (path,) = store.verified_paths(dataset_at(bad, f"{url}/ok"), data_folder)
    assert path.read_bytes() == CONTENT


def test_nothing_is_downloaded_before_the_terms_are_accepted(server, data_folder):
    url, hits = server
    dataset = dataset_at(f"{url}/ok", name="wtwt")
    with pytest.raises(StanceError, match=r"data agreement.*stance data fetch wtwt --accept-terms"):
        store.verified_paths(dataset, data_folder)
    assert hits == []
    store.fetch(dataset, data_folder, accept_terms=True)
    assert store.verified_paths(dataset, data_folder)[0].read_bytes() == CONTENT


def test_a_damaged_file_is_refused_and_kept_until_fetch_can_replace_it(server, data_folder):
    url, _ = server
    dataset = dataset_at(f"{url}/ok")
    (path,) = store.verified_paths(dataset, data_folder)
    path.write_bytes(b"edited")
    with pytest.raises(StanceError, match=r"damaged.*stance data fetch semeval$"):
        store.verified_paths(dataset, data_folder)
    with pytest.raises(StanceError):
        store.fetch(dataset_at(f"{url}/gone"), data_folder)
    assert path.read_bytes() == b"edited"
    store.fetch(dataset, data_folder)
    assert store.status(dataset, data_folder) == "present"


def test_an_unwritable_folder_is_named(server, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StanceError, match=r"Cannot write.*STANCE_DATA_DIR"):
        store.fetch(dataset_at(f"{server[0]}/ok"), tmp_path / "file")


def test_several_processes_share_one_download(server, data_folder):
    url, hits = server
    with multiprocessing.get_context("spawn").Pool(3) as pool:
        pool.starmap(store.fetch, [(dataset_at(f"{url}/slow"), data_folder)] * 3, chunksize=1)
    assert hits == ["/slow"]
    assert (data_folder / "set/rows.txt").read_bytes() == CONTENT


def pheme_archive(path, reply="Not so.", extra=None):
    thread = "top/set/rumoureval-data/ferguson/1"
    members = {
        f"{thread}/replies/2.json": {"text": reply},
        f"{thread}/source-tweet/1.json": {"text": "A claim."},
        "top/set/traindev/rumoureval-subtaskA-train.json": {"1": "support", "2": "deny"},
    }
    with tarfile.open(path, "w:gz") as archive:
        for name, content in (members | (extra or {})).items():
            body, member = json.dumps(content).encode(), tarfile.TarInfo(name)
            member.size = len(body)
            archive.addfile(member, io.BytesIO(body))
    return path


def test_pheme_is_verified_by_content_and_never_unpacked(tmp_path):
    digest = PHEME.files[0].digest
    expected = hashlib.sha256(b'1\tsupport\t"A claim."\n2\tdeny\t"Not so."\n').hexdigest()
    path = pheme_archive(tmp_path / "a.tar.gz", extra={"../other.json": {}})
    assert digest(path) == expected
    ((row_id, context, label),) = [(r.id, r.context, r.label) for r in PHEME.read([path])]
    assert (row_id, context, label) == ("2", "A claim.", "disagree")
    assert list(tmp_path.iterdir()) == [path]
    whole = path.read_bytes()
    assert digest(pheme_archive(path, reply="So.")) != expected
    for damaged in (whole[: len(whole) // 2], b"", b"<html>", gzip.compress(b"no tar")):
        path.write_bytes(damaged)
        assert digest(path) != expected


def test_every_real_file_passes_its_pin_when_downloaded(real_data, tmp_path):
    with serving(partial(SimpleHTTPRequestHandler, directory=real_data)) as url:
        for dataset in DATASETS.values():
            files = tuple(replace(file, urls=(f"{url}/{file.path}",)) for file in dataset.files)
            store.fetch(replace(dataset, files=files), tmp_path / "copy", accept_terms=True)
            assert store.status(dataset, tmp_path / "copy") == "present"
    shutil.rmtree(tmp_path / "copy")


def test_the_pins_are_the_listed_sources(real_data):
    listings = [real_data / "sources.json", real_data / "sources_beyond.json"]
    if not all(listing.exists() for listing in listings):
        pytest.skip("STANCE_DATA_DIR has no lists of sources")
    listed = {
        (f"{name}/{file['file']}", tuple(file["urls"]))
        for listing in listings
        for name, files in json.loads(listing.read_bytes()).items()
        for file in files
    }
    assert {(f.path, f.urls) for dataset in DATASETS.values() for f in dataset.files} == listed
