"""Times `stance report` on made-up results: 10 models x 42 tasks, a million samples in all.

python benchmarks/report_scale.py FOLDER   (writes about 5 GB there, unless it is there already)
"""

import resource
import subprocess
import sys
import time
from pathlib import Path

from generated_results import generate


def main() -> None:
    folder = Path(sys.argv[1])
    if not (folder / "runs").exists():
        generate(folder / "runs", models=10, rows_a_task=2381)
    page, start = folder / "report.html", time.perf_counter()
    command = [sys.executable, "-m", "lm_eval_stance", "report", str(folder / "runs")]
    subprocess.run([*command, "--output", str(page)], check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9  # KiB on Linux
    print(f"{seconds:.1f} s, peak memory {peak:.2f} GB, page {page.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
