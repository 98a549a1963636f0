"""Ten minutes of steady load, a line for each minute. Needs nginx, psql and a release build."""

import json
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

from harness import ROOT, SINK, Api, Project, memory_mib, project, report, serving, sink
from imports import ORGANIZATION, statement
from processes import publish, the_peers_model

MINUTES: int = 10
TICKS_A_SECOND: int = 10
ROWS_A_FILE: int = 50
PIPELINES: dict[str, object] = {
    "network": {"allow": ["127.0.0.1"], "organizations": ["bench"]},
    "organizations": {"bench": {**ORGANIZATION, "webhooks": {"sink": {"url": f"{SINK}/", "events": ["*"], "secret": "secret"}}}},
    "pipelines": {"tick": {"steps": {"rest": {"job": "noop"}}}},
    "schedules": {"tick": {"pipeline": "tick", "cron": "* * * * * *"}},
}


def one_minute(api: Api, files: list[bytes]) -> list[float]:
    """Each second: a file, 10 process instances and 200 jobs. Answers each request's milliseconds."""
    times: list[float] = []
    started = time.perf_counter()
    for tick in range(60 * TICKS_A_SECOND):
        time.sleep(max(0, started + tick / TICKS_A_SECOND - time.perf_counter()))
        instance = {"process": "p", "variables": {"account": "A-1", "amount": 45_000}}
        requests: list[tuple[str, object]] = [("jobs/batch", [{"kind": "noop"}] * 20), ("process-instances", instance)]
        if tick % TICKS_A_SECOND == 0:
            requests.append(("feeds/bank/imports", files.pop(0)))
        for path, body in requests:
            before = time.perf_counter()
            api.call("POST", f"/api/v1/{path}", body)
            times.append((time.perf_counter() - before) * 1000)
    return times


def state(scratch: Project, api: Api) -> dict[str, float]:
    queries = {
        "queue_mib": "select pg_total_relation_size('apalis.jobs') / 2 ^ 20",
        "history_mib": "select pg_total_relation_size('finished_jobs') / 2 ^ 20",
        "database_mib": "select pg_database_size(current_database()) / 2 ^ 20",
        "job_wait_p99_ms": """select percentile_cont(0.99) within group (order by extract(epoch from started_at - created_at)) * 1000
                              from finished_jobs where kind = 'noop'""",
        "import_p50_ms": """select percentile_cont(0.5) within group (order by extract(epoch from finished_at - created_at)) * 1000
                            from runs where schedule is null and created_at > now() - interval '1 minute'""",
    }
    return {"memory_mib": memory_mib(api.pid), **{name: float(scratch.sql(query)) for name, query in queries.items()}}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sink(), project(json.dumps(PIPELINES)) as scratch:
        header, *rows = statement(Path(folder), MINUTES * 60 * ROWS_A_FILE).read_bytes().splitlines(keepends=True)
        files = [header + b"".join(rows[start : start + ROWS_A_FILE]) for start in range(0, len(rows), ROWS_A_FILE)]
        # With days of retention, ten minutes would never show the history level off.
        (scratch.folder / "jobs").mkdir()
        for policy in (ROOT / "jobs").iterdir():
            (scratch.folder / "jobs" / policy.name).write_text(f"{{ kind: {policy.stem}, retention: 1m }}")
        with serving(scratch) as api:
            publish(scratch, api, the_peers_model())
            for minute in range(1, MINUTES + 1):
                times = one_minute(api, files)
                report(f"minute {minute}", request_p50_ms=median(times), request_p99_ms=quantiles(times, n=100)[-1], **state(scratch, api))
        assert scratch.sql("select count(*) from finished_jobs where state <> 'succeeded'") == "0"


if __name__ == "__main__":
    main()
