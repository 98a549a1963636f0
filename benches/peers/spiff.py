"""spiff.py N: SpiffWorkflow on process.bpmn. It calls nothing, and commits the state at each service task and at the end."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import psycopg
from SpiffWorkflow.bpmn import BpmnWorkflow
from SpiffWorkflow.bpmn.parser import BpmnParser
from SpiffWorkflow.bpmn.serializer import BpmnWorkflowSerializer
from SpiffWorkflow.bpmn.serializer.config import DEFAULT_CONFIG
from SpiffWorkflow.bpmn.serializer.default.task_spec import BpmnTaskSpecConverter
from SpiffWorkflow.bpmn.specs.defaults import ServiceTask


def main(count: int) -> None:
    parser = BpmnParser()
    parser.add_bpmn_file(str(Path(__file__).with_name("process.bpmn")))
    spec = parser.get_spec("p")
    serializer = BpmnWorkflowSerializer(BpmnWorkflowSerializer.configure({**DEFAULT_CONFIG, ServiceTask: BpmnTaskSpecConverter}))
    db = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
    db.execute("DROP TABLE IF EXISTS bench_bpmn; CREATE TABLE bench_bpmn (id int PRIMARY KEY, state text)")
    calls = 0

    def save(workflow: Any) -> None:
        upsert = "INSERT INTO bench_bpmn VALUES (%s, %s) ON CONFLICT (id) DO UPDATE SET state = excluded.state"
        db.execute(upsert, (number, serializer.serialize_json(workflow)))

    def service(_: Any, task: Any) -> bool:
        nonlocal calls
        calls += 1
        task.data["approved"] = True
        save(task.workflow)
        return True

    ServiceTask._execute = service
    started = time.perf_counter()
    for number in range(count):
        workflow = BpmnWorkflow(spec)
        workflow.do_engine_steps()
        assert workflow.is_completed()
        save(workflow)
    print(json.dumps({"per_s": round(count / (time.perf_counter() - started)), "calls": calls}))


if __name__ == "__main__":
    main(int(sys.argv[1]))
