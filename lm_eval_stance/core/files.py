"""Writing a file so that it is either whole or as it was."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from lm_eval_stance.core.errors import StanceError


def check_writable(path: Path) -> None:
    """Refuses a path that cannot be written, before any work is done."""
    if path.is_dir():
        raise StanceError(f"Cannot write {path}: it is a folder. Give a file's name.")
    with writing(path):
        _try_folder(path.parent)
        if path.exists():
            path.open("ab").close()


def check_writable_folder(folder: Path) -> None:
    """Refuses a folder that cannot be made or written to."""
    with writing(folder):
        _try_folder(folder)


def _try_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if all goes well."""
    staged = _beside(path, "writing")
    try:
        with writing(path):
            yield staged
            staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


@contextmanager
def replacing_together(path: Path, companion: Path) -> Iterator[tuple[Path, Path]]:
    """Both or neither. A kill can leave `path` without a companion, but never with a wrong one."""
    staged, staged_companion = _beside(path, "writing"), _beside(companion, "writing")
    former = _beside(companion, "replaced")
    try:
        with writing(path):
            yield staged, staged_companion
            try:
                if companion.exists():
                    companion.replace(former)
                staged.replace(path)
            finally:
                fitting = former if staged.exists() else staged_companion
                if fitting.exists():
                    fitting.replace(companion)
    finally:
        for each in (staged, staged_companion, former):
            each.unlink(missing_ok=True)


@contextmanager
def locked(lock: Path, if_taken: str) -> Iterator[None]:
    """Keeps out any other job that asks for this lock, which is told `if_taken`."""
    try:
        held = FileLock(lock, timeout=0).acquire()
    except Timeout:
        raise StanceError(if_taken) from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):
                lock.unlink()


def _beside(path: Path, purpose: str) -> Path:
    return path.with_name(f".{purpose}-{os.getpid()}-{path.name}")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns the system's refusal into one line that names `path`."""
    try:
        yield
    except OSError as error:
        raise StanceError(f"Cannot write {path}: {error.strerror or error}.") from error
