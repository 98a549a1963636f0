"""The ways in which `limits.py` hands an input to the product. Each answers the refusal, if there is one."""

import contextlib
import http.client
import json
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer

from harness import SINK, SINK_PORT, Api, Project, memory_mib, serving, until
from processes import publish

MOST_MIB: int = 4096
MOST_SECONDS: int = 120
FEEDS: dict[str, object] = {
    "bank": {"currency": "CLP"},
    "orders": {"connector": "example-orders-v1", "credentials": {"webhookSecret": "secret"}},
    "payments": {"connector": "example-payments-v1", "currency": "CLP", "config": {"base_url": SINK}, "credentials": {"apiKey": "secret"}},
}
PIPELINES: str = json.dumps({"organizations": {"bench": {"feeds": FEEDS}}, "network": {"allow": ["127.0.0.1"], "organizations": ["bench"]}})


@dataclass
class Trial:
    scratch: Project
    seconds: float = 0
    peak_mib: float = 0

    @contextlib.contextmanager
    def capped(self, pid: int) -> Iterator[None]:
        started, is_done = time.perf_counter(), threading.Event()

        def watch() -> None:
            with contextlib.suppress(OSError, IndexError):
                while not is_done.wait(0.005):
                    self.peak_mib = memory_mib(pid, "VmHWM")
                    if self.peak_mib > MOST_MIB or time.perf_counter() - started > MOST_SECONDS:
                        os.kill(pid, signal.SIGKILL)

        threading.Thread(target=watch, daemon=True).start()
        yield
        is_done.set()
        self.seconds = time.perf_counter() - started

    def command(self, line: str) -> str | None:
        child = subprocess.Popen(self.scratch.command(*line.split()), cwd=self.scratch.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        with self.capped(child.pid):
            said = child.communicate()[0].decode()
        assert child.returncode in (0, 1), f"{line}: exited with {child.returncode}"
        return said if child.returncode else None

    def post(self, api: Api, path: str, body: bytes) -> tuple[int, str]:
        connection = http.client.HTTPConnection("127.0.0.1", api.port)
        with self.capped(api.pid):
            # A refusal may come before the body has gone.
            with contextlib.suppress(ConnectionError):
                connection.request("POST", f"/api/v1/{path}", body, {"Authorization": f"Bearer {api.key}"})
            response = connection.getresponse()
            said = response.read().decode()
        assert response.status < 500, said
        return response.status, said


Door = Callable[[Trial, bytes], str | None]


def command(line: str, file: str = "FILE") -> Door:
    def enter(trial: Trial, content: bytes) -> str | None:
        (trial.scratch.folder / file).write_bytes(content)
        refusal = trial.command(line)
        (trial.scratch.folder / "pipelines.yaml").write_text(PIPELINES)
        return refusal

    return enter


def post(path: str) -> Door:
    def enter(trial: Trial, content: bytes) -> str | None:
        with serving(trial.scratch, "--no-workers") as api:
            status, said = trial.post(api, path, content)
        return said if status >= 400 else None

    return enter


def transform(trial: Trial, statements: bytes) -> str | None:
    """Runs the statements for one record."""
    connector = trial.scratch.folder / "connectors" / "own-v1"
    trial.scratch.run("connector", "new", connector.name, "--transport", "manual")
    (connector / "transform.js").write_bytes(b"export default function () { %b }" % statements)
    return trial.command(f"connector test {connector.name}")


def instance(trial: Trial, content: bytes, variables: object = None) -> str | None:
    """Starts the model's process `p`, and works until it waits for a person or has ended."""
    with serving(trial.scratch, "--no-workers") as api:
        publish(trial.scratch, api, content.decode())
        status, said = trial.post(api, "process-instances", json.dumps({"process": "p", "variables": variables or {}}).encode())
    if status >= 400:
        return said
    with serving(trial.scratch) as api:
        if trial.scratch.sql("select exists (select from apalis.jobs)") == "t":
            with trial.capped(api.pid):
                until(lambda: trial.scratch.sql("select exists (select from apalis.jobs)") == "f", patience=MOST_SECONDS)
        incidents = api.call("GET", f"/api/v1/process-instances/{json.loads(said)['id']}")["incidents"]
    return json.dumps(incidents) if incidents else None


def reply(ask: Callable[[Trial], str | None]) -> Door:
    """The content is what a remote system answers."""

    def enter(trial: Trial, content: bytes) -> str | None:
        class Replier(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                self.rfile.read(int(self.headers.get("Content-Length", 0)))
                with contextlib.suppress(ConnectionError):
                    self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(content), content))

            do_POST = do_GET

        with HTTPServer(("127.0.0.1", SINK_PORT), Replier) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            refusal = ask(trial)
            server.shutdown()
        return refusal

    return enter
