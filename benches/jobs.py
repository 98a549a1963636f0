"""The queue beside Graphile Worker. Needs Node 22.19 or later, wrk, psql, pgbench and a release build."""

import json
import math
import os
import random
import socket
import subprocess
import time
from statistics import median

from harness import PEERS, Api, Project, chosen, cpu_seconds, graphile, project, report, seconds_to_drain, serving, until, workers, wrk

PIPELINES: str = "{ organizations: { bench: {}, other: {} }, network: { allow: [127.0.0.1] } }"
JOBS: int = 100_000


def add_noops(api: Api, count: int, wait: str | None = None) -> None:
    for start in range(0, count, 10_000):
        jobs = [{"kind": "noop", "args": {"i": i, "wait": wait} if wait else {"i": i}} for i in range(start, min(start + 10_000, count))]
        api.call("POST", "/api/v1/jobs/batch", jobs)


def drain_rate(scratch: Project, count: int, wait: str | None = None, worker_count: int = 1) -> float:
    with serving(scratch, "--no-workers") as api:
        add_noops(api, count, wait)
    return count / seconds_to_drain(scratch, worker_count)


def drain() -> None:
    ours, theirs = [], []
    for _ in range(3):
        with project(PIPELINES) as scratch:
            theirs.append(graphile(scratch, "drain", "batch", str(JOBS))["per_s"])
            ours.append(drain_rate(scratch, JOBS))
            assert scratch.sql("select count(*) from finished_jobs where state = 'succeeded'") == str(JOBS)
    report("no-op jobs", per_s=median(ours), graphile_per_s=median(theirs), ratio=median(ours) / median(theirs))


def history() -> None:
    with project(PIPELINES) as scratch:
        rates = [drain_rate(scratch, JOBS) for _ in range(13)]
    report("no-op jobs after a million others", per_s=median(rates[10:]), at_first_per_s=median(rates[:3]))


def latency() -> None:
    """Ours runs from before an HTTP request until the job's own HTTP call arrives: two hops more than the peer's."""
    with project(PIPELINES) as scratch, socket.create_server(("127.0.0.1", 0)) as listener:
        theirs = graphile(scratch, "latency", "batch", "440")
        (scratch.folder / "jobs").mkdir()
        (scratch.folder / "jobs" / "ping.yaml").write_text(f"{{ kind: ping, http: {{ url: 'http://127.0.0.1:{listener.getsockname()[1]}' }} }}")
        with serving(scratch, "--no-workers") as api, workers(scratch, 1):
            samples, peer = [], None
            for _ in range(440):
                time.sleep(0.005 * (0.5 + random.random()))
                started = time.perf_counter()
                api.call("POST", "/api/v1/jobs", {"kind": "ping"})
                peer = peer or listener.accept()[0]
                request = peer.recv(65536)
                samples.append((time.perf_counter() - started) * 1000)
                while not request.endswith(b"{}"):
                    request += peer.recv(65536)
                peer.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
    kept = sorted(samples[44:])
    p50, p99 = (kept[math.ceil(share * len(kept)) - 1] for share in (0.5, 0.99))
    report("enqueue to start", p50_ms=p50, p99_ms=p99, graphile_p50_ms=theirs["p50_ms"], graphile_p99_ms=theirs["p99_ms"])


def enqueue() -> None:
    with project(PIPELINES) as scratch:
        commits = json.loads(subprocess.check_output([PEERS / "fsync.sh", "16"], env={**os.environ, "DATABASE_URL": scratch.url}))["per_s"]
        key = scratch.run("keys", "create", "--user", "app", "--role", "member", "--org", "bench").output["key"]
        with serving(scratch, "--no-workers") as api:
            for name, keyed in (("HTTP enqueue", False), ("HTTP enqueue with Idempotency-Key", True)):
                rate = wrk(Api(api.port, key), "/api/v1/jobs", '{"kind": "noop"}', 5, 16, keyed)
                report(name, per_s=rate, single_row_commits_per_s=commits, ratio=rate / commits)


def scaling() -> None:
    with project(PIPELINES) as scratch:
        (scratch.folder / "jobs").mkdir()
        (scratch.folder / "jobs" / "noop.yaml").write_text("{ kind: noop, concurrency: 8 }")
        one, four = (drain_rate(scratch, 1200 * count, "50ms", count) for count in (1, 4))
    report("jobs that wait 50 ms, 8 at once in each worker", one_per_s=one, four_per_s=four, ratio=four / one)


def turns() -> None:
    with project(PIPELINES) as scratch, serving(scratch, "--no-workers") as api:
        add_noops(api, JOBS)
        with workers(scratch, 1):
            until(lambda: scratch.sql("select exists (select from finished_jobs)") == "t")
            job = api.call("POST", "/api/v1/jobs", {"kind": "noop"}, "other")["id"]
            until(lambda: api.call("GET", f"/api/v1/jobs/{job}", None, "other")["state"] == "succeeded")
            assert scratch.sql("select count(*) > 10000 from apalis.jobs") == "t"
        waited = scratch.sql(f"select extract(epoch from started_at - created_at) * 1000 from finished_jobs where id = '{job}'")
    report("another organization's job, behind 100,000", waited_ms=float(waited))


def idle() -> None:
    with project(PIPELINES) as scratch, workers(scratch, 1) as (worker,):
        time.sleep(12)
        backends = scratch.sql("select pid from pg_stat_activity where application_name like 'habilitalo %'").split()
        before = cpu_seconds([str(worker.pid)]), cpu_seconds(backends)
        time.sleep(10)
        after = cpu_seconds([str(worker.pid)]), cpu_seconds(backends)
    report("an idle worker", percent_of_a_core=(after[0] - before[0]) * 10, its_backends_percent=(after[1] - before[1]) * 10)


if __name__ == "__main__":
    for benchmark in chosen(drain, history, latency, enqueue, scaling, turns, idle):
        benchmark()
