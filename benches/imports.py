"""The whole `import` command beside `hledger import`. Needs hledger, psql and a release build."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import PEERS, Timed, project, report

PIPELINES: str = "organizations: { bench: { feeds: { bank: { currency: CLP } } } }"
PASSES: int = 3


def statement(folder: Path, rows: int) -> Path:
    path = folder / f"{rows}.csv"
    with open(path, "w") as file:
        subprocess.run([sys.executable, PEERS / "statement.py", str(rows)], stdout=file, check=True)
    return path


def import_twice(file: Path, rows: int, keep_up: bool = True) -> tuple[Timed, Timed]:
    with project(PIPELINES, keep_up) as scratch:
        first, again = (scratch.run("import", file, "--feed", "bank") for _ in range(2))
        assert (first.output[0]["posted"], again.output[0]["duplicates"]) == (rows, rows)
        return first, again


def hledger(file: Path, rows: int) -> float:
    printed = subprocess.check_output([PEERS / "hledger.sh", file], env={**os.environ, "SKIP_AGAIN": "1", "LANG": "C.UTF-8"})
    result = json.loads(printed)
    assert result["entries"] == rows
    return float(result["per_s"])


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        small, medium, large = (statement(Path(name), rows) for rows in (50, 100_000, 1_000_000))
        report("import 50 rows", seconds=median(import_twice(small, 50)[0].seconds for _ in range(PASSES)))

        peer = hledger(medium, 100_000)
        passes = [import_twice(medium, 100_000) for _ in range(PASSES)]
        rate, again = (100_000 / median(timed.seconds for timed in times) for times in zip(*passes))
        report("import 100,000 rows", per_s=rate, hledger_per_s=peer, ratio=rate / peer, again_per_s=again)
        cold = 100_000 / import_twice(medium, 100_000, keep_up=False)[0].seconds
        report("the same, starting and stopping the database", per_s=cold, ratio=cold / peer)

        first, second = import_twice(large, 1_000_000)
        report(
            "import 1,000,000 rows",
            per_s=1_000_000 / first.seconds,
            share_of_100k_rate=1_000_000 / first.seconds / rate,
            peak_mib=first.peak_mib,
            again_per_s=1_000_000 / second.seconds,
            again_peak_mib=second.peak_mib,
        )


if __name__ == "__main__":
    main()
