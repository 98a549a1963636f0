"""Reading a ledger of a million entries over HTTP, exporting it, and importing with 200 rules."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from harness import Api, project, report, serving
from imports import statement

# One for each branch of a shop in the statement, so that most rows match one.
RULES: list[dict[str, object]] = [
    {"match": {"description": f"(compra|cargo) .*local {number}$", "direction": "out"}, "account": f"expenses:branch:{number}"}
    for number in range(200)
]


def pipelines(rules: list[dict[str, object]]) -> str:
    return json.dumps({"organizations": {"bench": {"feeds": {"bank": {"currency": "CLP"}}, "rules": rules}}})


def milliseconds(api: Api, path: str) -> float:
    times = []
    for _ in range(15):
        started = time.perf_counter()
        assert api.call("GET", f"/api/v1/ledger/{path}")["items"]
        times.append(time.perf_counter() - started)
    return median(times) * 1000


def read(folder: Path, rows: int) -> None:
    with project(pipelines(RULES)) as scratch:
        imported = scratch.run("import", statement(folder, rows), "--feed", "bank")
        report(f"import {rows:,} rows with rules", per_s=rows / imported.seconds, peak_mib=imported.peak_mib)
        with serving(scratch, "--no-workers") as api:
            paths = {
                "one_balance": "balances?account=assets:bank:bank&asOf=2025-06-20",
                "balances": "balances",
                "trial_balance": "trial-balance?asOf=2025-06-20",
                "first_page": "entries?",
                "last_page": f"entries?cursor={rows - 200}",
                "statement_page": "accounts/assets:bank:bank/statement?from=2025-12-01",
            }
            report(f"{rows:,} entries, in ms", **{name: milliseconds(api, path) for name, path in paths.items()})
        started = time.perf_counter()
        child = subprocess.Popen(scratch.command("ledger", "export"), stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
        report(f"export {rows:,} entries", seconds=time.perf_counter() - started, peak_mib=usage.ru_maxrss / 1024)


def import_seconds(file: Path, rules: list[dict[str, object]]) -> float:
    with project(pipelines(rules)) as scratch:
        return scratch.run("import", file, "--feed", "bank").seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        file = statement(Path(name), 100_000)
        plain, ruled = map(median, zip(*((import_seconds(file, []), import_seconds(file, RULES)) for _ in range(3))))
        report("import 100,000 rows with 200 rules", per_s=100_000 / ruled, share_of_rate_without=plain / ruled)
        for rows in (10_000, 1_000_000):
            read(Path(name), rows)


if __name__ == "__main__":
    main()
