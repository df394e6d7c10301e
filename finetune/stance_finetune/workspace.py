"""The folder beside the output that holds a run's checkpoints, and the move into place."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from lm_eval_stance.errors import StanceError
from lm_eval_stance.files import writing
from lm_eval_stance.provenance import RECORD_FILE, changed_settings

_ADAPTER_FILES = {"adapter_config.json", "adapter_model.safetensors", "README.md", RECORD_FILE}


class Workspace:
    def __init__(self, output: Path, *, overwrite: bool) -> None:
        self.output = output.expanduser().resolve()
        self.folder = self.output.parent / f"{self.output.name}.partial"
        self.checkpoints = self.folder / "checkpoints"
        self.staged = self.folder / "adapter"
        self._overwrite = overwrite
        self._settings_file = self.folder / "settings.json"

    @contextmanager
    def claimed(self, settings: Mapping[str, object]) -> Iterator[None]:
        """Refuses an output that could not be written, or another run's checkpoints."""
        with writing(self.output), ExitStack() as stack:
            try:
                self._check_output()
                if not self._settings_file.exists() and any(self.folder.glob("[!.]*")):
                    raise StanceError(f"{self.folder} is in the way of the checkpoints. Move it.")
                self.folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(self.folder / ".lock", timeout=0))
                self._keep_only_checkpoints_of(settings)
            except Timeout:
                raise StanceError(f"Another run is already training {self.output}.") from None
            try:
                yield
            finally:
                if not self._has_checkpoints:
                    shutil.rmtree(self.folder, ignore_errors=True)

    def publish(self) -> None:
        self._check_output()  # again, since hours may have passed
        if self.output.exists():
            shutil.rmtree(self.folder / "replaced", ignore_errors=True)
            self.output.rename(self.folder / "replaced")
        self.staged.rename(self.output)
        self.drop_checkpoints()

    def drop_checkpoints(self) -> None:
        shutil.rmtree(self.checkpoints, ignore_errors=True)

    @property
    def _has_checkpoints(self) -> bool:
        return any(self.checkpoints.glob("*"))

    def _check_output(self) -> None:
        if not self.output.exists():
            return
        if not self.output.is_dir() or self.output.is_mount() or self.output == Path.cwd():
            raise StanceError(f"{self.output} cannot be replaced. Give --output a new folder.")
        names = {path.name for path in self.output.iterdir()}
        others = names - _ADAPTER_FILES if "adapter_config.json" in names else names
        if others := {name for name in others if name != ".DS_Store"}:
            raise StanceError(
                f"{self.output} holds {min(others)}, which is no part of an adapter and would be "
                "lost. Give --output a new folder."
            )
        if names and not self._overwrite:
            raise StanceError(
                f"{self.output} already holds an adapter. Give another --output, or --overwrite."
            )

    def _keep_only_checkpoints_of(self, settings: Mapping[str, object]) -> None:
        if self._has_checkpoints:
            changed = changed_settings(json.loads(self._settings_file.read_bytes()), settings)
            if not changed:
                return
            if not self._overwrite:
                raise StanceError(
                    f"{self.folder} holds an unfinished run with another {changed[0]}. Repeat its "
                    "command to resume it, or pass --overwrite to start again."
                )
            self.drop_checkpoints()
        self._settings_file.write_text(json.dumps(settings, indent=2), encoding="utf-8")
