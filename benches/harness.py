"""What the benchmarks share: a scratch project on the product's own private PostgreSQL, at its default settings."""

import contextlib
import fcntl
import functools
import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT: Path = Path(__file__).resolve().parent.parent
PEERS: Path = ROOT / "benches" / "peers"
PROGRAM: Path = ROOT / "target" / "release" / "habilitalo"
SINK_PORT: int = 55480
SINK: str = f"http://127.0.0.1:{SINK_PORT}"
END_OF_ANSWER: str = "end-of-answer"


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

    @functools.cached_property
    def psql(self) -> subprocess.Popen[str]:
        """One for all queries, since starting another would take the processor from what is being timed."""
        command = ["psql", self.url, "-XqAt", "--set", "ON_ERROR_STOP=1"]
        in_our_schema = {**os.environ, "PGOPTIONS": "-c search_path=habilitalo"}
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=in_our_schema)

    def sql(self, query: str) -> str:
        assert self.psql.stdout
        print(f"{query};\n\\echo {END_OF_ANSWER}", file=self.psql.stdin, flush=True)
        lines = []
        while (line := self.psql.stdout.readline()) != f"{END_OF_ANSWER}\n":
            assert line, f"failed: {query}"
            lines.append(line)
        return "".join(lines).strip()


@contextlib.contextmanager
def project(pipelines: str) -> Iterator[Project]:
    """A migrated project, whose database runs between commands too."""
    os.environ.pop("DATABASE_URL", None)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Project(Path(folder))
        (scratch.folder / "pipelines.yaml").write_text(pipelines)
        scratch.run("migrate")
        with open(scratch.folder / ".habilitalo" / "users.lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            scratch.run("migrate")
            with scratch.psql:
                yield scratch
        # The last command to leave waits for the server to stop.
        scratch.run("migrate")


def until(holds: Callable[[], bool], every: float = 0.01, patience: float = 600) -> None:
    deadline = time.monotonic() + patience
    while not holds():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(every)


def chosen(*benchmarks: Callable[..., None]) -> list[Callable[..., None]]:
    """Those that the command line names, or else all."""
    return [benchmark for benchmark in benchmarks if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1]


def report(name: str, **figures: object) -> None:
    rounded = {key: round(value, 2) if isinstance(value, float) else value for key, value in figures.items()}
    print(json.dumps({"benchmark": name, **rounded}), flush=True)


def graphile(scratch: Project, *arguments: str) -> Any:
    """Runs one of the peer's tests on the project's own database."""
    installed = ROOT / "target" / "peers"
    shutil.copytree(PEERS, installed, dirs_exist_ok=True)
    if not (installed / "node_modules").exists():
        subprocess.run(["npm", "install", "--silent", "--no-package-lock"], cwd=installed, check=True)
    command = ["node", "graphile.mjs", *arguments]
    return json.loads(subprocess.check_output(command, cwd=installed, env={**os.environ, "DATABASE_URL": scratch.url}))


@contextlib.contextmanager
def running(command: list[str], log: Path, ready: str) -> Iterator[subprocess.Popen[bytes]]:
    with open(log, "w") as output:
        child = subprocess.Popen(command, stderr=output)
    try:
        until(lambda: ready in log.read_text(), every=0.001)
        yield child
    finally:
        child.terminate()
        child.wait()


@dataclass
class Api:
    port: int
    key: str
    pid: int = 0

    def __post_init__(self) -> None:
        self.connection: http.client.HTTPConnection = http.client.HTTPConnection("127.0.0.1", self.port)

    def call(self, method: str, path: str, body: object = None, organization: str = "bench") -> Any:
        headers = {"Authorization": f"Bearer {self.key}", "Habilitalo-Organization": organization}
        self.connection.request(method, path, body if body is None or isinstance(body, bytes) else json.dumps(body).encode(), headers)
        response = self.connection.getresponse()
        answer = json.load(response)
        assert response.status < 300, answer
        return answer


@contextlib.contextmanager
def serving(scratch: Project, *flags: str) -> Iterator[Api]:
    key = scratch.run("keys", "create", "--user", "bench", "--role", "operator").output["key"]
    log = scratch.folder / "serve.log"
    with running(scratch.command("serve", "--listen", "127.0.0.1:0", *flags), log, "listening on") as server:
        yield Api(int(log.read_text().split("http://127.0.0.1:")[1].split('"')[0]), key, server.pid)


@contextlib.contextmanager
def workers(scratch: Project, count: int) -> Iterator[list[subprocess.Popen[bytes]]]:
    with contextlib.ExitStack() as stack:
        logs = (scratch.folder / f"worker{number}.log" for number in range(count))
        yield [stack.enter_context(running(scratch.command("worker"), log, "working")) for log in logs]


def seconds_to_drain(scratch: Project, worker_count: int = 1) -> float:
    """From before the workers' processes start until the last job's completion, by the database's own clock.
    Like the peer, we start vacuumed, so that what filled the queue is not tidied up on our time."""
    scratch.sql("vacuum analyze")
    started = time.time()
    with workers(scratch, worker_count):
        return last_job_ended(scratch) - started


def last_job_ended(scratch: Project, condition: str = "true") -> float:
    """When, once the queue is empty."""
    until(lambda: scratch.sql("select exists (select from apalis.jobs)") == "f", every=1)
    return float(scratch.sql(f"select extract(epoch from max(ended_at)) from finished_jobs where {condition}"))


def memory_mib(pid: int, measure: str = "VmRSS") -> float:
    return int(re.findall(rf"{measure}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def cpu_seconds(pids: list[str]) -> float:
    tasks = (task for pid in pids for task in Path(f"/proc/{pid}/task").iterdir())
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


@contextlib.contextmanager
def sink() -> Iterator[None]:
    """nginx at `SINK`, which answers 200 to anything."""

    def is_listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", SINK_PORT)) == 0

    with tempfile.TemporaryDirectory() as folder:
        nginx = subprocess.Popen(["nginx", "-p", folder, "-e", "stderr", "-c", PEERS / "sink.conf"])
        try:
            until(is_listening)
            yield
        finally:
            nginx.terminate()
            nginx.wait()


def wrk(api: Api, path: str, body: str, seconds: int, connections: int, keyed: bool) -> float:
    """POSTs a second. With `keyed`, each has an Idempotency-Key of its own."""
    script = f'wrk.method = "POST"; wrk.body = [[{body}]]; wrk.headers["Authorization"] = "Bearer {api.key}"\n'
    if keyed:
        script += f'n = 0; function request() n = n + 1; wrk.headers["Idempotency-Key"] = "{time.time_ns()}-" .. n; return wrk.format() end'
    with tempfile.NamedTemporaryFile("w") as file:
        print(script, file=file, flush=True)
        printed = subprocess.check_output(["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", file.name, f"http://127.0.0.1:{api.port}{path}"], text=True)
    assert "Non-2xx" not in printed, printed
    return float(re.findall(r"Requests/sec:\s+(\S+)", printed)[0])
