"""Builds the release, and runs every benchmark. Needs what each of them needs, and about half an hour."""

import subprocess
import sys

from harness import ROOT

BENCHMARKS: list[str] = ["imports", "matching", "formats", "connectors", "books", "analysis", "jobs", "webhooks", "processes", "neighbours", "console", "limits", "soak"]

if __name__ == "__main__":
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    for name in BENCHMARKS:
        subprocess.run([sys.executable, ROOT / "benches" / f"{name}.py"], check=True)
