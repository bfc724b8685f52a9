"""Records this version's stored data and contracts, for every later one to be tested against."""

import json
import subprocess
from importlib.metadata import version
from pathlib import Path

from backstory.local.postgres import programs
from tests.harness import ROOT, Service, eventually, tool
from tests.memory.life import everything, live
from tests.memory.person import Person
from tests.release import format_three, later_records

HERE = Path(__file__).parent
FAILED_JOB = """
INSERT INTO jobs (tenant, user_id, kind, key, payload, run_at, started, attempts, error, failed_at)
VALUES ('default', 'ada', 'reindex', '', '{}', now(), true, 5, 'the embedder failed', now())
"""


def record(folder):
    with Service("memory") as memory:
        person = Person(memory, "ada")
        live(person)
        person.append("Sent with a retry key", thread_id="retried", request_id="r1")
        person.context("When was it that I moved to Porto?")
        person.begin("A turn that is still running", thread_id="leased")
        eventually(lambda: person.sql("SELECT 1 FROM access_counts LIMIT 1"))
        person.sql(FAILED_JOB)
        (folder / "shown.json").write_text(json.dumps(everything(person)) + "\n")
        later = {"later_export": later_records.store, "third_export": format_three.store}
        for name, one in [("export", person), *((k, store(memory)) for k, store in later.items())]:
            (folder / f"{name}.jsonl").write_text("".join(f"{line}\n" for line in one.export()))
        dump = [programs() / "pg_dump", "--format=custom", "--file", folder / "database.dump"]
        subprocess.run([*dump, memory.database_url], check=True)


if __name__ == "__main__":
    # It fails on a version that is recorded already: those files never change.
    (folder := HERE / "stored" / version("backstory")).mkdir(parents=True)
    record(folder)
    image = ["--exclude-source-info", "--output", HERE / "contracts.binpb"]
    subprocess.run([tool("buf"), "build", ROOT / "protos", *image], check=True)
