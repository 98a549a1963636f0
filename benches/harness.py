"""What the benchmarks share: a scratch project on the product's own private PostgreSQL, at its default settings."""

import contextlib
import fcntl
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT: Path = Path(__file__).resolve().parent.parent
PEERS: Path = ROOT / "benches" / "peers"
PROGRAM: Path = ROOT / "target" / "release" / "habilitalo"


@dataclass
class Timed:
    seconds: float
    peak_mib: float
    output: Any


@dataclass
class Project:
    folder: Path

    @property
    def url(self) -> str:
        return f"postgres://habilitalo@localhost/postgres?host={self.folder}/.habilitalo/postgres"

    def command(self, *arguments: str | Path) -> list[str]:
        return [str(PROGRAM), "--project", str(self.folder), *map(str, arguments)]

    def run(self, *arguments: str | Path) -> Timed:
        """Times a whole command, from its start to its exit."""
        with tempfile.TemporaryFile() as output:
            started = time.perf_counter()
            child = subprocess.Popen(self.command("--json", *arguments), stdout=output)
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - started
            child.returncode = os.waitstatus_to_exitcode(status)
            assert child.returncode == 0, f"{arguments} exited with {child.returncode}"
            output.seek(0)
            return Timed(seconds, usage.ru_maxrss / 1024, json.load(output))

    def sql(self, query: str) -> str:
        return subprocess.check_output(["psql", self.url, "-XqAtc", query], text=True).strip()


@contextlib.contextmanager
def project(pipelines: str, keep_up: bool = True) -> Iterator[Project]:
    """A migrated project. With `keep_up`, its database runs between commands too."""
    os.environ.pop("DATABASE_URL", None)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Project(Path(folder))
        (scratch.folder / "pipelines.yaml").write_text(pipelines)
        scratch.run("migrate")
        with open(scratch.folder / ".habilitalo" / "users.lock") as lock:
            if keep_up:
                fcntl.flock(lock, fcntl.LOCK_SH)
                scratch.run("migrate")
            yield scratch
        # The last command to leave waits for the server to stop.
        scratch.run("migrate")


def until(holds: Callable[[], bool], every: float = 0.01, patience: float = 600) -> None:
    deadline = time.monotonic() + patience
    while not holds():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(every)


def report(name: str, **figures: object) -> None:
    rounded = {key: round(value, 2) if isinstance(value, float) else value for key, value in figures.items()}
    print(json.dumps({"benchmark": name, **rounded}), flush=True)
