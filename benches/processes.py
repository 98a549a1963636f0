"""BPMN instances beside SpiffWorkflow. Needs nginx, wrk, psql and a release build."""

import json
import os
import subprocess
import sys
import time
from statistics import median

from harness import PEERS, ROOT, SINK, Api, Project, cpu_seconds, project, report, serving, sink, until, wrk

PIPELINES: str = "{ organizations: { bench: {} }, network: { allow: [127.0.0.1], organizations: [bench] } }"
WAITING: int = 100_000
CALL: str = """<bpmn:serviceTask id="{id}" xmlns:f="http://flowable.org/bpmn" f:delegateExpression="${{callDestination}}">
  <bpmn:extensionElements><f:field name="destination" stringValue="core"/><f:field name="method" stringValue="POST"/>
  <f:field name="path" expression="/{id}/${{account}}"/><f:field name="in.amount" expression="${{amount}}"/>
  <f:field name="out.approved" expression="${{response.approved}}"/></bpmn:extensionElements>"""
IDLE: str = """<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"><process id="idle">
  <startEvent id="s"/><userTask id="u"/><sequenceFlow id="f" sourceRef="s" targetRef="u"/>
  <boundaryEvent id="b" attachedToRef="u"><timerEventDefinition><timeDuration>P2D</timeDuration></timerEventDefinition></boundaryEvent>
</process></definitions>"""


def the_peers_model() -> str:
    """With a real call in each service task."""
    model = (PEERS / "process.bpmn").read_text().replace(">approved<", ">${approved}<")
    for task in ("query", "post"):
        model = model.replace(f'<bpmn:serviceTask id="{task}">', CALL.format(id=task))
    return model


def spiff(scratch: Project) -> float:
    environment = ROOT / "target" / "peers" / "venv"
    if not environment.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin" / "pip", "install", "-q", "-r", PEERS / "requirements.txt"], check=True)
    command = [str(environment / "bin" / "python"), str(PEERS / "spiff.py"), "1000"]
    return float(json.loads(subprocess.check_output(command, env={**os.environ, "DATABASE_URL": scratch.url}))["per_s"])


def publish(scratch: Project, maker: Api, *models: str) -> None:
    checker = Api(maker.port, scratch.run("keys", "create", "--user", "checker", "--role", "admin").output["key"])
    destination = maker.call("POST", "/api/v1/destinations", {"name": "core", "url": f"{SINK}/core", "credentials": {"token": "a long token"}})
    checker.call("POST", f"/api/v1/destinations/{destination['id']}/approve", {})
    for model in models:
        definition = "/api/v1/process-definitions/" + maker.call("POST", "/api/v1/process-definitions", model.encode())["id"]
        for person, step in ((maker, "submit"), (checker, "approve"), (checker, "activate")):
            person.call("POST", f"{definition}/{step}", {})


def start_for(api: Api, process: str, seconds: int, connections: int) -> None:
    body = json.dumps({"process": process, "variables": {"account": "A-1", "amount": 45_000}})
    wrk(api, "/api/v1/process-instances", body, seconds, connections, keyed=True)


def rate(scratch: Project, api: Api) -> float:
    """Each is started by a request of its own, with an Idempotency-Key. From the first start to the last end."""
    since = scratch.sql("select now()")
    start_for(api, "p", 5, 16)
    until(lambda: scratch.sql("select exists (select from apalis.jobs where job_type = 'process.call')") == "f", every=0.5)
    measured = scratch.sql(
        f"""select count(*) / extract(epoch from max(ended_at) - min(created_at)), bool_and(state = 'completed'),
                   2 * count(*) = (select count(*) from finished_jobs where created_at > '{since}' and result ->> 'status' = '200')
            from process_instances where created_at > '{since}'"""
    ).split("|")
    assert measured[1:] == ["t", "t"], measured
    return float(measured[0])


def main() -> None:
    with sink(), project(PIPELINES) as scratch, serving(scratch) as api:
        publish(scratch, api, the_peers_model(), IDLE)
        theirs, ours = (median(rates) for rates in zip(*((spiff(scratch), rate(scratch, api)) for _ in range(3))))
        report("BPMN instances", per_s=ours, spiff_per_s=theirs, ratio=ours / theirs)

        while int(scratch.sql("select count(*) from process_tasks")) < WAITING:
            start_for(api, "idle", 1, 64)
        scratch.sql("vacuum analyze")
        time.sleep(5)
        pids = [str(api.pid), *scratch.sql("select pid from pg_stat_activity where application_name like 'habilitalo %'").split()]
        before = cpu_seconds(pids)
        time.sleep(10)
        idle = (cpu_seconds(pids) - before) * 10
        beside = median(rate(scratch, api) for _ in range(3))
        report("beside 100,000 that wait for a person and a timer", per_s=beside, share=beside / ours, idle_percent_of_a_core=idle)


if __name__ == "__main__":
    main()
