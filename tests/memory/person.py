"""One user's calls, with the fields that most tests share filled in."""

import uuid
from dataclasses import dataclass

from tests.harness import Service, eventually, run_sql


def messages(*items):
    """Strings are said by the user and the assistant in turn; dictionaries stand as they are."""
    return [
        {"role": ("user", "assistant")[index % 2], "content": item}
        if isinstance(item, str)
        else item
        for index, item in enumerate(items)
    ]


def said(text, day=None, **fields):
    """A message of the user's, at noon on a day."""
    dated = {"created_at": f"{day}T12:00:00Z"} if day else {}
    return {"role": "user", "content": text, **dated, **fields}


def text_of(context):
    return "\n".join(message["content"] for message in context["messages"])


@dataclass
class Person:
    server: Service
    user_id: str
    tenant: str | None = None

    def call(self, method, **fields):
        return self.server.call(method, tenant=self.tenant, user_id=self.user_id, **fields)

    def append(self, *items, thread_id="main", **fields):
        reply = self.call(
            "AppendMessages", thread_id=thread_id, messages=messages(*items), **fields
        )
        return reply["message_ids"]

    def transcript(self, thread_id="main", **fields):
        return self.call("ListMessages", thread_id=thread_id, page_size=1000, **fields)["messages"]

    def said(self, thread_id="main", **fields):
        return [message["content"] for message in self.transcript(thread_id, **fields)]

    def search(self, query, **fields):
        return [hit["text"] for hit in self.call("Search", query=query, **fields)["hits"]]

    def context(self, *items, **fields):
        return self.call("AssembleContext", messages=messages(*items), **fields)

    def hits(self, query, **fields):
        return self.call("Search", query=query, **fields)["hits"]

    def warm(self):
        eventually(lambda: self.call("Search", query="anything")["path"] == "PATH_FAST")

    def tell(self, *items, **fields):
        """Appends, and waits until the facts have been extracted."""
        items = [said(item) if isinstance(item, str) else item for item in items]
        ids = self.append(*items, extract_facts=True, **fields)
        self.await_jobs()
        return ids

    def facts(self, **fields):
        return {fact["key"]: fact["value"] for fact in self.call("ListFacts", **fields)["facts"]}

    def sql(self, statement):
        """Runs as the superuser. `{mine}` stands for the condition on this user's rows."""
        statement = statement.replace("{mine}", f"user_id = '{self.user_id}'")
        return run_sql(f"SET search_path = backstory; {statement}", self.server.database_url)

    def await_jobs(self):
        """Brings the user's delayed jobs forward, and waits for them."""
        hurry = "UPDATE jobs SET run_at = now() WHERE {mine} AND NOT started"
        left = "SELECT count(*) FROM jobs WHERE {mine} AND failed_at IS NULL"
        eventually(lambda: self.sql(f"{hurry}; {left}") == "0")

    def export(self):
        return [line for reply in self.call("ExportUser") for line in reply["lines"]]

    def restore(self, lines):
        requests = [{"user_id": self.user_id, "lines": lines}]
        return self.server.call("ImportUser", requests, tenant=self.tenant)

    def note(self, content):
        self.call("EditNotes", edit="NOTES_EDIT_OVERWRITE", content=content)

    def branches(self, thread_id="main"):
        return self.call("ListBranches", thread_id=thread_id)["branches"]

    def begin(self, *items, thread_id="main", context=None, **fields):
        turn = {"turn_id": uuid.uuid4().hex, "lease_seconds": 300, **fields}
        asked = {"user_id": self.user_id, "thread_id": thread_id, "messages": messages(*items)}
        reply = self.server.call(
            "BeginTurn", tenant=self.tenant, context=asked | (context or {}), **turn
        )
        return reply | {"turn_id": turn["turn_id"]}

    def finish(self, begun, *answer, **fields):
        reply = [{"role": "assistant", "content": text} for text in answer]
        return self.call("FinishTurn", turn_id=begun["turn_id"], messages=reply, **fields)[
            "message_ids"
        ]

    def resend(self, *history, answer, **fields):
        """A turn from a client that sends the whole conversation each time."""
        begun = self.begin(*history, resent_history=True, **fields)
        self.finish(begun, answer)
        return begun
