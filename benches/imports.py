"""Imports by command, over HTTP and in the console, beside `hledger import`. Needs hledger, psql and a release build."""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from browser import Browser
from harness import PEERS, Api, Timed, chosen, last_job_ended, project, report, serving

# The same as the peer's.
ORGANIZATION: dict[str, object] = {
    "feeds": {"bank": {"currency": "CLP"}},
    "rules": [
        {"match": {"description": "transferencia"}, "account": "income:transfers"},
        {"match": {"description": "lider|jumbo"}, "account": "expenses:groceries"},
        {"match": {"description": "copec|uber"}, "account": "expenses:transport"},
    ],
}
PIPELINES: str = json.dumps({"organizations": {"bench": ORGANIZATION}})
PASSES: int = 3


def statement(folder: Path, rows: int) -> Path:
    path = folder / f"{rows}.csv"
    with open(path, "w") as file:
        subprocess.run([sys.executable, PEERS / "statement.py", str(rows)], stdout=file, check=True)
    return path


def import_twice(file: Path, rows: int) -> tuple[Timed, Timed]:
    with project(PIPELINES) as scratch:
        first, again = (scratch.run("import", file, "--feed", "bank") for _ in range(2))
        assert (first.output[0]["posted"], again.output[0]["duplicates"]) == (rows, rows)
        return first, again


def seconds_over_http(file: Path, rows: int, by_console: bool = False) -> float:
    with project(PIPELINES) as scratch, serving(scratch) as api:
        started = time.time()
        if by_console:
            Browser(api).import_file("/console/bench/feeds/bank", file.read_bytes())
        else:
            api.call("POST", "/api/v1/feeds/bank/imports", file.read_bytes())
        seconds = last_job_ended(scratch) - started
        assert scratch.sql("select count(entry_id) from movements") == str(rows)
        return seconds


def hledger(file: Path, rows: int) -> float:
    printed = subprocess.check_output([PEERS / "hledger.sh", file], env={**os.environ, "SKIP_AGAIN": "1", "LANG": "C.UTF-8"})
    result = json.loads(printed)
    assert result["entries"] == rows
    return float(result["per_s"])


def small(folder: Path) -> None:
    file = statement(folder, 50)
    by_command = median(import_twice(file, 50)[0].seconds for _ in range(PASSES))
    report("import 50 rows", seconds=by_command, seconds_over_http=median(seconds_over_http(file, 50) for _ in range(PASSES)))


def medium(folder: Path) -> None:
    file = statement(folder, 100_000)
    peer = hledger(file, 100_000)
    passes = [(*(timed.seconds for timed in import_twice(file, 100_000)), seconds_over_http(file, 100_000)) for _ in range(PASSES)]
    rate, again, over_http = (100_000 / median(seconds) for seconds in zip(*passes))
    report("import 100,000 rows", per_s=rate, hledger_per_s=peer, ratio=rate / peer)
    report("the same over HTTP", per_s=over_http, ratio=over_http / peer)
    report("the same file again", per_s=again, times_the_first=again / rate)


def console(folder: Path) -> None:
    for rows in (50, 100_000):
        seconds = median(seconds_over_http(statement(folder, rows), rows, by_console=True) for _ in range(PASSES))
        report(f"upload, preview and import {rows:,} rows in the console", seconds=seconds, per_s=rows / seconds)


def large(folder: Path) -> None:
    first, again = import_twice(statement(folder, 1_000_000), 1_000_000)
    report("import 1,000,000 rows", per_s=1_000_000 / first.seconds, peak_mib=first.peak_mib, again_per_s=1_000_000 / again.seconds, again_peak_mib=again.peak_mib)


def many(folder: Path) -> None:
    """Ten files of 50 rows for each of 200 organizations, from eight clients. Every organization sends its first before any sends its second."""
    header, *rows = statement(folder, 500).read_bytes().splitlines(keepends=True)
    files = [header + b"".join(rows[start : start + 50]) for start in range(0, 500, 50)]
    names = [f"customer-{number}" for number in range(200)]
    with project(json.dumps({"organizations": dict.fromkeys(names, ORGANIZATION)})) as scratch, serving(scratch) as api:

        def upload(first: int) -> None:
            client = Api(api.port, api.key)
            for file in files:
                for name in names[first::8]:
                    client.call("POST", "/api/v1/feeds/bank/imports", file, name)

        started = time.time()
        with ThreadPoolExecutor(8) as clients:
            list(clients.map(upload, range(8)))
        analyzed, posted = last_job_ended(scratch), last_job_ended(scratch, "kind = 'ledger.post'")
        assert scratch.sql("select count(entry_id) from movements") == "100000"
    report("2,000 small files over HTTP", posted_per_s=2000 / (posted - started), analyzed_per_s=2000 / (analyzed - started))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for benchmark in chosen(small, medium, console, many, large):
            benchmark(Path(name))
