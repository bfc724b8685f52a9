"""Scores what `backstory hook` gives a coding agent in the seventh session of three projects."""

import argparse
import json
import os
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import uvloop

from backstory import Client
from backstory.coding.server import Server
from backstory.coding.session import Session
from backstory.importers.files import open_sources
from backstory.importers.importer import Importer
from backstory.v1.facts_pb2 import BackfillFactsRequest
from benchmarks.jobs import wait_for_jobs
from benchmarks.projects.cases import Project, holds, read_projects
from benchmarks.reader import add_server_arguments, start_server
from benchmarks.report import print_table, progress
from benchmarks.scoring import encode

_OPENING_TOKENS = 1500
_ALL = "The opening holds: conventions, decisions and open work together"

# A row of the table, a case, and whether it came out right.
Outcome = tuple[str, str, bool]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.projects", description=__doc__)
    add_server_arguments(parser)
    parser.add_argument("--misses", action="store_true", help="print them, and the openings")
    parser.add_argument("--unseen", action="store_true", help="two that nothing was tuned on")
    arguments = parser.parse_args()
    with ExitStack() as held:
        url, _ = start_server(held, arguments)
        folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        os.environ["XDG_STATE_HOME"] = str(folder)
        scorer = Scorer(url, folder, read_projects(unseen=arguments.unseen))
        scorer.store()
        rows: defaultdict[str, list[bool]] = defaultdict(list)
        for project in scorer.projects:
            opening = scorer.opening(project)
            if arguments.misses:
                print(f"### {project.name}\n\n{opening}\n")
            for row, case, is_right in scorer.score(project, opening):
                rows[row].append(is_right)
                if arguments.misses and not is_right and row != _ALL:
                    print(f"- Missed: {row}: {case}")
    shares = [(row, f"{sum(v) / len(v):.0%} ({sum(v)} of {len(v)})") for row, v in rows.items()]
    print_table("Made-up projects", ("Measure", "Right"), shares)


class Scorer:
    """One user has all the projects. It runs the hook's own code, without its deadline."""

    def __init__(self, url: str, folder: Path, projects: list[Project]) -> None:
        self._url, self._folder = url, folder
        self._user = f"projects-{uuid.uuid4().hex[:8]}"
        self.projects = projects

    def store(self) -> None:
        with Client(self._url) as client:
            importer = Importer(client, self._user, extract_facts=True)
            for number in range(6):
                for hour, project in enumerate(self.projects):
                    for source in open_sources(project.write_session(number, self._folder, hour)):
                        importer.run(source)
            # Or else the model would wait for more to read.
            client.call("BackfillFacts", BackfillFactsRequest(user_id=self._user))
        assert not importer.report.problems, importer.report.problems
        uvloop.run(wait_for_jobs(self._url))

    def opening(self, project: Project) -> str:
        """The lines that lie within its first 1,500 tokens, as the small model counts them."""
        whole = self._answer(project, "SessionStart", source="startup")
        progress(f"{project.name}'s opening has {len(encode(whole))} tokens")
        lines = whole.splitlines()
        while len(encode("\n".join(lines))) > _OPENING_TOKENS:
            lines.pop()
        return "\n".join(lines)

    def score(self, project: Project, opening: str) -> Iterator[Outcome]:
        everywhere = [rule for one in self.projects for rule in one.everywhere]
        for kind, cases in (
            ("conventions", project.conventions + everywhere),
            ("standing decisions", project.decisions),
            ("open work", project.open),
        ):
            for case in cases:
                yield _ALL, case, holds(opening, case)
                yield f"The opening holds: {kind}", case, holds(opening, case)
        for case in project.failed:
            yield "The opening holds: what was tried and failed", case, holds(opening, case)
        for other in self.projects:
            for case in other.conventions + other.decisions if other is not project else ():
                yield "It leaves out: another project's rule", case, not holds(opening, case)
        for case in project.passing:
            yield "It leaves out: what was said in passing", case, not holds(opening, case)
        for change in project.outdated:
            is_right = holds(opening, change["new"]) or not holds(opening, change["old"])
            yield "It leaves out: what is outdated, unless with its end", change["old"], is_right

        for error in project.errors:
            event = project.begin(self._folder).failure(error["command"], error["output"])
            context = self._answer(project, **event)
            case = f"{error['command']}: {context!r}"
            if "fix" in error:
                yield "A recurring error brings its fix", case, holds(context, error["fix"])
            else:
                yield "A new error brings nothing", case, not context
        for question in project.questions:
            context = self._answer(project, "UserPromptSubmit", prompt=question["prompt"])
            is_right = holds(context, question["answer"])
            yield "A question about the past brings its answer", question["prompt"], is_right
        for prompt in project.idle:
            context = self._answer(project, "UserPromptSubmit", prompt=prompt)
            yield "Any other prompt brings nothing", f"{prompt}: {context[80:300]!r}", not context

    def _answer(self, project: Project, name: str, **fields: object) -> str:
        """To the first event of a new session."""
        return Session(
            Server(self._url, None, self._user),
            json.loads(project.begin(self._folder).event(name, **fields)),
            project="",
            only_project=False,
            deadline=time.monotonic() + 60,
            warn=progress,
        ).answer()


if __name__ == "__main__":
    main()
