"""The data folder: what is in it, and verified downloads into it."""

import os
import sys
from pathlib import Path
from typing import Literal

import platformdirs
from filelock import FileLock

from lm_eval_stance.core.errors import StanceError, one_line
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.dataset import Dataset, SourceFile

Status = Literal["present", "missing", "damaged"]

_TIMEOUT_SECONDS = 30


def data_folder() -> Path:
    folder = os.environ.get("STANCE_DATA_DIR") or platformdirs.user_cache_dir("lm_eval_stance")
    return Path(folder).expanduser().absolute()


def fetch_command(dataset: Dataset) -> str:
    command = f"stance data fetch {dataset.name}"
    return f"{command} --accept-terms" if dataset.needs_acceptance else command


def status(dataset: Dataset, folder: Path) -> Status:
    found = {_file_status(file, folder / file.path) for file in dataset.files}
    return "damaged" if "damaged" in found else "missing" if "missing" in found else "present"


def is_present(dataset: Dataset) -> bool:
    """Whether its rows can be had with no download."""
    needed = (dataset, DATASETS.get(dataset.training_set or "", dataset))
    return all(status(each, data_folder()) == "present" for each in needed)


def verified_paths(dataset: Dataset, folder: Path) -> list[Path]:
    """The dataset's files, downloaded first if they are missing and have no terms to accept."""
    found = status(dataset, folder)
    if found == "damaged":
        raise StanceError(
            f"The {dataset.name} data in {folder} is damaged (wrong checksum). "
            f"Replace it with: {fetch_command(dataset)}"
        )
    if found == "missing":
        fetch(dataset, folder)
    return [folder / file.path for file in dataset.files]


def fetch(dataset: Dataset, folder: Path, *, accept_terms: bool = False) -> None:
    """Download whichever of the dataset's files are missing or damaged."""
    for file in dataset.files:
        path = folder / file.path
        if _file_status(file, path) == "present":
            continue
        if dataset.needs_acceptance and not accept_terms:
            raise StanceError(
                f"The {dataset.name} data is not in {folder}, and has terms: {dataset.terms}. "
                f"The download is a third party's copy. If you may use it, run: "
                f"{fetch_command(dataset)}"
            )
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{path}.lock"):
                # Another process may have done it while this one waited.
                if _file_status(file, path) != "present":
                    _download(dataset, file, path)
        except OSError as error:
            raise StanceError(
                f"Cannot write to {folder} ({one_line(error)}). Set STANCE_DATA_DIR to a folder "
                f"that you can write to, then run: {fetch_command(dataset)}"
            ) from error


def _file_status(file: SourceFile, path: Path) -> Status:
    try:
        return "present" if file.digest(path) == file.sha256 else "damaged"
    except (FileNotFoundError, NotADirectoryError):
        return "missing"
    except OSError:
        return "damaged"


def _get(url: str) -> bytes:
    import httpx2
    from huggingface_hub import is_offline_mode

    if is_offline_mode():
        raise OSError("HF_HUB_OFFLINE is set")
    print(f"Downloading {url}", file=sys.stderr)
    try:
        response = httpx2.get(url, timeout=_TIMEOUT_SECONDS, follow_redirects=True)
        return response.raise_for_status().content
    except httpx2.HTTPError as error:
        raise OSError(error) from error


def _download(dataset: Dataset, file: SourceFile, path: Path) -> None:
    partial = path.with_name(f"{path.name}.part")
    problem = "it has no URL"
    try:
        for url in file.urls:
            try:
                partial.write_bytes(_get(url))
            except OSError as error:
                problem = one_line(error)
                continue
            if _file_status(file, partial) == "present":
                partial.replace(path)
                return
            problem = f"{url} sent a file with the wrong checksum"
    finally:
        partial.unlink(missing_ok=True)
    raise StanceError(
        f"Could not download {path} ({problem}). Copy it from another machine or, once online, "
        f"run: {fetch_command(dataset)}"
    )
