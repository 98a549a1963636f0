"""Every page of the console, with a million entries and a million finished jobs. Needs nginx, wrk, psql and a release build."""

import html
import json
import re
import tempfile
import time
from collections import defaultdict, deque
from pathlib import Path
from statistics import median

from books import RULES
from browser import Browser
from harness import SINK, Api, Project, project, report, serving, sink, until
from imports import statement
from jobs import add_noops
from processes import IDLE, publish, start_for, the_peers_model

MILLION: int = 1_000_000
FAILED_JOBS: int = 10_000
PAGES_OF_A_KIND: int = 3
ORGANIZATION: dict[str, object] = {
    "feeds": {"bank": {"currency": "CLP"}},
    "rules": RULES,
    "webhooks": {"sink": {"url": f"{SINK}/", "events": ["analysis.*", "process.*"], "secret": "secret"}},
}
PIPELINES: dict[str, object] = {
    "network": {"allow": ["127.0.0.1"], "organizations": ["bench"]},
    "organizations": {"bench": ORGANIZATION},
    "pipelines": {"nightly": {"steps": {"rest": {"job": "noop"}}}},
    "schedules": {"nightly": {"pipeline": "nightly", "cron": "@daily"}},
}
# What no link leads to. A search that finds nothing is the slowest.
TYPED: list[str] = [
    "/console/_",
    "/console/bench/entries?text=nothing-has-this",
    "/console/bench/entries?text=compra",
    "/console/bench/entries?account=expenses:branch:7&from=2024-03-01&to=2024-03-02",
    "/console/bench/jobs?state=cancelled",
    "/console/bench/jobs?kind=ledger.verify",
    "/console/bench/jobs?kind=feed.ingest&state=succeeded",
    "/console/_/jobs?state=cancelled",
]


def furnish(scratch: Project, api: Api) -> None:
    publish(scratch, api, the_peers_model(), IDLE)
    for process in ("p", "idle"):
        start_for(api, process, 3, 16)
    api.call("POST", "/api/v1/jobs/batch", [{"kind": "refused"}] * FAILED_JOBS)
    add_noops(api, MILLION)
    until(lambda: scratch.sql("select exists (select from apalis.jobs where job_type <> 'process.timer')") == "f", every=1)
    scratch.sql("analyze")


def crawl(api: Api) -> dict[str, list[tuple[float, str]]]:
    """Follows links, to a few pages of each kind: a path without its ids, with the names in its query. Each time is a median of five."""
    browser = Browser(api)
    to_visit, seen = deque([*TYPED, "/console/bench"]), set(TYPED)
    kinds: dict[str, list[tuple[float, str]]] = defaultdict(list)
    while to_visit:
        path = to_visit.popleft()
        kind = re.sub(r"[0-9a-f-]{36}|=[^&]*|(?<=/accounts/).*", "", path)
        if len(kinds[kind]) >= PAGES_OF_A_KIND and path not in TYPED:
            continue
        times = []
        for _ in range(5):
            started = time.perf_counter()
            page = browser.get(path)
            times.append((time.perf_counter() - started) * 1000)
        kinds[kind].append((median(times), path))
        links = [link for link in dict.fromkeys(map(html.unescape, re.findall(r'href="(/console[^"]*)"', page))) if link not in seen]
        seen.update(links)
        to_visit.extend(links)
    return kinds


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sink(), project(json.dumps(PIPELINES)) as scratch:
        (scratch.folder / "jobs").mkdir()
        (scratch.folder / "jobs" / "refused.yaml").write_text("{ kind: refused, http: { url: 'http://127.0.0.1:1' }, retry: { attempts: 1 } }")
        scratch.run("import", statement(Path(folder), MILLION), "--feed", "bank")
        with serving(scratch) as api:
            furnish(scratch, api)
            kinds = crawl(api)
    pages = sorted((page for pages in kinds.values() for page in pages), reverse=True)
    report("console pages", pages=len(pages), kinds=len(kinds), median_ms=median(ms for ms, _ in pages), over_100_ms=sum(ms >= 100 for ms, _ in pages))
    for ms, path in pages[:5]:
        report("among the slowest", ms=ms, path=path)


if __name__ == "__main__":
    main()
