"""Times `stance label` against a scripted server that takes 200 ms over each request.

python -m benchmarks.server_speed
"""

import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

ROWS, LATENCY = 400, 0.2


def main() -> None:
    mock = import_module("tests.mock_server")  # which has no types

    def respond(request: Any) -> Any:
        time.sleep(LATENCY)
        return mock.answer(request)

    with mock.MockServer(respond) as server, TemporaryDirectory() as folder:
        Path(folder, "posts.csv").write_text("text\n" + "".join(f"post {n}\n" for n in range(ROWS)))
        command = [sys.executable, "-m", "lm_eval_stance", "label", "posts.csv", "--target", "tax"]
        command += ["--server", server.url, "--model", "mock", "--output", "out.csv", "--overwrite"]
        for name, options in (("default", ""), ("one at a time", "num_concurrent=1")):
            start = time.perf_counter()
            run = [*command, "--model-args", options]
            subprocess.run(run, cwd=folder, check=True, capture_output=True)
            print(f"{name}: {ROWS} rows in {time.perf_counter() - start:.1f} s, start included")


if __name__ == "__main__":
    main()
