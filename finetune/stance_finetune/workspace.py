"""The folder beside the output that holds a run's checkpoints, and the move into place."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lm_eval_stance.backends.adapters.training_record import RECORD_FILE
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.files import locked, replacing, writing
from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.settings_files import changed_settings

_SETTINGS_FILE = "settings.json"
_ADAPTER_FILES = {"adapter_config.json", "adapter_model.safetensors", "README.md", RECORD_FILE}


class Workspace:
    """A run that `--overwrite` begins gets checkpoints of its own, so the old run's stay until an
    adapter is whole."""

    def __init__(self, output: Path, settings: Mapping[str, object], *, overwrite: bool) -> None:
        self.output = output.expanduser().resolve()
        self.folder = self.output.parent / f"{self.output.name}.partial"
        self._settings, self._overwrite = settings, overwrite
        same = (run for run, changed in self._unfinished_runs().items() if not changed)
        self._run = next(same, self.folder / f"run-{content_hash(settings)[:12]}")
        self.checkpoints = self._run / "checkpoints"
        self.staged = self._run / "adapter"
        stored = self._run / _SETTINGS_FILE
        is_begun = any(self.checkpoints.glob("*")) and stored.exists()
        # Before release 0.8, an NLI model learnt from a post's hypotheses one at a time.
        self.one_pass = not is_begun or bool(json.loads(stored.read_bytes()).get("one_pass"))

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Refuses an output that could not be written, or another run's checkpoints."""
        with writing(self.output), ExitStack() as stack:
            self._check_output()
            if any(self.folder.glob("[!.]*")) and not any(self.folder.rglob(_SETTINGS_FILE)):
                raise StanceError(f"{self.folder} is in the way of the checkpoints. Move it.")
            self.folder.mkdir(parents=True, exist_ok=True)
            taken = f"Another run is already training {self.output}."
            stack.enter_context(locked(self.folder / ".lock", taken))
            self._begin_run()
            try:
                yield
            finally:
                if not self._unfinished_runs():
                    shutil.rmtree(self.folder, ignore_errors=True)

    def publish(self) -> None:
        self._check_output()  # again, since hours may have passed
        if self.output.exists():
            shutil.rmtree(self.folder / "replaced", ignore_errors=True)
            self.output.rename(self.folder / "replaced")
        self.staged.rename(self.output)
        for run in self._unfinished_runs():
            shutil.rmtree(run / "checkpoints", ignore_errors=True)

    def drop_checkpoints(self) -> None:
        shutil.rmtree(self.checkpoints, ignore_errors=True)

    def _unfinished_runs(self) -> dict[Path, list[str]]:
        """The folders with checkpoints, and the settings in which each differs from this run."""
        files = [*self.folder.glob(_SETTINGS_FILE), *self.folder.glob(f"run-*/{_SETTINGS_FILE}")]
        return {
            file.parent: changed_settings(json.loads(file.read_bytes()), self._settings)
            for file in files
            if any(file.parent.glob("checkpoints/*"))
        }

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

    def _begin_run(self) -> None:
        changes = self._unfinished_runs().values()
        if changes and all(changes) and not self._overwrite:
            raise StanceError(
                f"{self.folder} holds an unfinished run with another {min(changes, key=len)[0]}. "
                "Repeat its command to resume it, or pass --overwrite to start again."
            )
        self._run.mkdir(exist_ok=True)
        with replacing(self._run / _SETTINGS_FILE) as staged:
            staged.write_text(
                json.dumps({**self._settings, "one_pass": self.one_pass}, indent=2),
                encoding="utf-8",
            )
