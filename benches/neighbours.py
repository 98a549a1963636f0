"""What one organization's heavy work costs another on the same server. Needs psql and a release build."""

import json
import socket
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from harness import Api, Project, chosen, last_job_ended, memory_mib, project, report, serving, until
from imports import ORGANIZATION, statement

PIPELINES: str = json.dumps({"organizations": {"bench": ORGANIZATION, "quiet": ORGANIZATION}, "pipelines": {"one": {"steps": {"only": {"job": "noop"}}}}})
IMPORTS: str = "/api/v1/feeds/bank/imports"
ENTRY: dict[str, str] = {"type": "expense", "transactionDate": "2026-03-20", "amount": "5", "description": "LUZ", "account": "assets:bank:bank"}


@contextmanager
def neighbours() -> Iterator[tuple[Project, Api]]:
    with project(PIPELINES) as scratch, serving(scratch) as api:
        yield scratch, api


def apart(api: Api, method: str, path: str, body: object = None) -> Any:
    """On a connection of its own, for another thread."""
    return Api(api.port, api.key).call(method, path, body)


def preview(api: Api, file: bytes) -> None:
    """Its long answer is not parsed, which would hold up this script's other threads."""
    connection = Api(api.port, api.key).connection
    connection.request("POST", f"{IMPORTS}?dryRun=true", file, {"Authorization": f"Bearer {api.key}", "Habilitalo-Organization": "bench"})
    response = connection.getresponse()
    assert response.read() and response.status == 200


def quiet_reads(api: Api, busy: list[Future[Any]]) -> dict[str, float]:
    """The other organization's balances and `/readyz`, again and again until the busy one is done. Any refusal stops the benchmark."""
    times = []
    while not all(work.done() for work in busy):
        started = time.perf_counter()
        api.call("GET", "/api/v1/ledger/balances", organization="quiet")
        api.call("GET", "/readyz")
        times.append((time.perf_counter() - started) * 1000)
        time.sleep(0.02)
    for work in busy:
        work.result()
    return {"reads_p50_ms": median(times), "reads_worst_ms": max(times)}


def quiet_run(api: Api, path: str, body: object = None) -> float:
    """Seconds until a run of the other organization has succeeded."""
    started = time.perf_counter()
    answer = api.call("POST", path, body, organization="quiet")
    run = f"/api/v1/runs/{answer.get('runId') or answer['id']}"
    until(lambda: api.call("GET", run, organization="quiet")["state"] == "succeeded", patience=60)
    return time.perf_counter() - started


def undo(folder: Path) -> None:
    with neighbours() as (scratch, api), ThreadPoolExecutor(11) as threads:
        api.call("POST", IMPORTS, statement(folder, 200_000).read_bytes())
        last_job_ended(scratch)
        started = time.perf_counter()
        busy = [threads.submit(apart, api, "POST", f"/api/v1/imports/{scratch.sql('select id from imports')}/undo")]
        until(lambda: scratch.sql("select exists (select from pg_stat_activity where xact_start < now() - interval '0.3 s')") == "t")
        busy += [threads.submit(apart, api, "POST", "/api/v1/ledger/simple-entries", ENTRY) for _ in range(10)]
        reads = quiet_reads(api, busy)
        report("beside an undo of 200,000 rows and ten entries", **reads, undo_seconds=time.perf_counter() - started)


def stalled(folder: Path) -> None:
    with neighbours() as (scratch, api), ExitStack() as sockets:
        api.call("POST", IMPORTS, statement(folder, 100_000).read_bytes())
        last_job_ended(scratch)
        headers = f"HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {api.key}\r\nhabilitalo-organization: bench\r\n"
        for request in [f"POST {IMPORTS} {headers}content-length: {256 << 20}\r\n\r\nFecha", f"GET /api/v1/ledger/export {headers}\r\n"] * 4:
            sockets.enter_context(socket.create_connection(("127.0.0.1", api.port))).sendall(request.encode())
        import_seconds = quiet_run(api, IMPORTS, statement(folder, 20_000).read_bytes())
        started = time.perf_counter()
        api.connection.request("GET", "/api/v1/ledger/export", headers={"Authorization": f"Bearer {api.key}", "Habilitalo-Organization": "quiet"})
        assert api.connection.getresponse().read().count(b"\n") > 20_000
        report("20,000 rows beside four slow uploads and four paused exports", import_seconds=import_seconds, export_seconds=time.perf_counter() - started)


def waiting(_: Path) -> None:
    with neighbours() as (scratch, api):
        api.call("POST", "/api/v1/jobs/batch", [{"kind": "noop", "args": {"wait": "50m"}}] * 4000)
        until(lambda: int(scratch.sql("select count(*) from all_jobs where state = 'running'")) >= 3000)
        report("a pipeline beside 4,000 jobs that wait 50 minutes", seconds=quiet_run(api, "/api/v1/pipelines/one/runs"))
        # A server waits for its running jobs before it stops.
        for job in scratch.sql("select id from all_jobs where kind = 'noop' and state in ('waiting', 'running') order by state desc").split():
            api.call("POST", f"/api/v1/jobs/{job}/cancel")


def previews(_: Path) -> None:
    # The shortest rows that can be read take the most memory for their bytes.
    file = b"Fecha;Glosa;Monto\n" + b"14/3/26;a;1\n" * ((6 << 20) // 12)
    with neighbours() as (_scratch, api), ThreadPoolExecutor(6) as threads:
        reads = quiet_reads(api, [threads.submit(preview, api, file) for _ in range(6)])
        report("beside six previews of 6 MiB", **reads, peak_mib=memory_mib(api.pid, "VmHWM"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as files:
        for benchmark in chosen(undo, stalled, waiting, previews):
            benchmark(Path(files))
