"""Deliveries to nginx beside Graphile Worker. Needs nginx, Node 22.19 or later, psql and a release build."""

import tempfile
from pathlib import Path
from statistics import median

from harness import SINK, graphile, project, report, running, seconds_to_drain, serving, sink, until
from imports import statement

EVENTS: int = 50_000
PIPELINES: str = f"""
network: {{ allow: [127.0.0.1] }}
organizations:
  bench:
    feeds: {{ bank: {{ currency: CLP }} }}
    webhooks: {{ sink: {{ url: "{SINK}/", events: [bank.movement.created], secret: secret }} }}
"""


def one_pass(file: Path) -> tuple[float, float]:
    """Both sides start with their delivery jobs queued."""
    with project(PIPELINES) as scratch:
        theirs = graphile(scratch, "webhook", "batch-attempts", str(EVENTS))
        assert theirs["attempts_200"] == EVENTS
        without_webhooks = scratch.command("worker", "--only", "feed.ingest,ledger.post,analysis.run,webhook.dispatch")
        with serving(scratch, "--no-workers") as api, running(without_webhooks, scratch.folder / "import.log", "working"):
            api.call("POST", "/api/v1/feeds/bank/imports", file.read_bytes())
            until(lambda: scratch.sql(f"select count(*) = {EVENTS} and every(job_type = 'webhook.deliver') from apalis.jobs") == "t", every=0.2)
        seconds = seconds_to_drain(scratch)
        assert scratch.sql("select count(*) from finished_jobs where result ->> 'status' = '200'") == str(EVENTS)
        return EVENTS / seconds, theirs["per_s"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sink():
        file = statement(Path(folder), EVENTS)
        ours, theirs = (median(rates) for rates in zip(*(one_pass(file) for _ in range(3))))
    report("webhook deliveries", per_s=ours, graphile_per_s=theirs, ratio=ours / theirs)


if __name__ == "__main__":
    main()
