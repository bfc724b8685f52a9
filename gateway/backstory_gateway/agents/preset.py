"""The keys of a `NAME.agent.json` file."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from backstory.errors import InvalidArgument
from backstory.zones import check_zone
from backstory_gateway.validation import StrictModel

Count = Annotated[int, Field(ge=0, lt=2**31)]
PositiveCount = Annotated[int, Field(ge=1, lt=2**31)]
Share = Annotated[float, Field(ge=0, le=1)]
Penalty = Annotated[float, Field(ge=-2, le=2)]
Name = Annotated[str, Field(min_length=1, max_length=256)]
Effort = Annotated[str, Field(pattern=r"^[a-z]{1,32}$")]
MemoryTool = Literal[
    "add_note",
    "edit_notes",
    "read_notes",
    "search_memory",
    "fetch_reference",
    "remember",
    "forget",
    "unforget",
]


def _known_zone(name: str) -> str:
    try:
        return check_zone(name)
    except InvalidArgument as error:
        raise ValueError(str(error).removeprefix("time_zone ")) from None


class Sampling(StrictModel):
    """How the model picks tokens. An unset key is not sent to an upstream."""

    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    """0 is greedy, which is a local model's default."""
    top_p: Share | None = None
    top_k: Count | None = None
    min_p: Share | None = None
    repeat_penalty: Annotated[float, Field(gt=0)] | None = None
    frequency_penalty: Penalty | None = None
    presence_penalty: Penalty | None = None
    seed: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None = None
    stop: list[Name] = Field(default=[])
    max_tokens: PositiveCount = 1024
    """The room reserved for the answer; never more than half of the model's context."""
    reasoning_effort: Effort | None = None
    """How long a model reasons: `none`, `low`, `high`, or any other word that it knows."""
    chat_template_kwargs: dict[Name, Name | bool | Count] | None = None
    """Variables for the chat template, such as `enable_thinking`."""


class ThreadWindow(StrictModel):
    """The thread's latest messages, shown as they are."""

    max_context_tokens: PositiveCount | None = None
    """The most tokens for the window. Unset: only the model's context bounds it."""
    reference_tokens: PositiveCount | None = None
    """A longer message stands there as a `MemoryRef`. Unset: a tenth of the window, or 2,000."""


class RecallFilter(StrictModel):
    """Narrows recall. Every key that is set must hold."""

    agents: list[Name] = Field(default=[])
    thread_ids: list[Name] = Field(default=[])
    roles: list[Literal["system", "user", "assistant", "tool"]] = Field(default=[])
    metadata: dict[Name, Name | bool | float] = Field(default={})


class Retrieval(StrictModel):
    """Switches for comparing ways to retrieve. An unset key follows the memory service."""

    hybrid: bool | None = None
    """Off: keywords and recency only, without vectors."""
    slow_path: bool | None = None
    """Off: a user who isn't cached waits for their index, or gets a degraded context."""
    fast_deadline_ms: Count | None = None
    """0 means no deadline."""
    slow_deadline_ms: Count | None = None
    """0 means no deadline."""
    index_cache: bool | None = None
    """Off: reads skip the in-process index."""
    rerank: bool | None = None
    """Reorders the best hits with the memory service's cross-encoder."""


class Recall(StrictModel):
    """Facts and passages from outside the window."""

    max_tokens: Count | None = None
    """0 turns recall off. Unset: 256 for a model on a CPU, otherwise 1,024."""
    collections: list[Name] = Field(default=[], max_length=16)
    """Collections of documents to recall from. Whoever may chat with the agent can read them."""
    filter: RecallFilter = RecallFilter()
    retrieval: Retrieval = Retrieval()


class Profile(StrictModel):
    """The standing profile: who the user is, their people and their instructions."""

    max_tokens: Count | None = None
    """0 turns it off. Unset: it follows the memory service, and is off where recall is off."""
    safety: bool | None = None
    """Off: it doesn't quote what the user said of medicines and conditions. Unset: it does."""


class Summary(StrictModel):
    """Folding older messages into a summary. An unset key follows the memory service."""

    enabled: bool | None = None
    trigger: Annotated[float, Field(gt=0, le=1)] | None = None
    """Fold when the unsummarised history fills this share of the window."""
    keep_messages: PositiveCount | None = None
    """The latest messages, which stay as they are."""
    max_tokens: PositiveCount | None = None


class Redaction(StrictModel):
    """What is removed before storage. An unset key follows the memory service."""

    phone_numbers: bool | None = None
    ssns: bool | None = None
    card_numbers: bool | None = None
    secrets: bool | None = None
    thinking: bool | None = None


class Memory(StrictModel):
    """What a `thread_window` agent reads and stores."""

    agent: Name | None = None
    """Whose threads and notes it uses; presets that name the same share them. Unset: its own."""
    default_thread: Literal["auto"] | None = None
    """Lets a request omit `thread_id`: the history that it sends identifies the thread."""
    tokenizer: Name = "model"
    """`model`, `estimate`, a tiktoken encoding such as `o200k_base`, or an allowed repository."""
    thread_window: ThreadWindow = ThreadWindow()
    recall: Recall = Recall()
    profile: Profile = Profile()
    summary: Summary = Summary()
    redaction: Redaction = Redaction()
    extract_facts: bool = True
    """Reads the user's messages for facts, after the reply."""
    tools: list[MemoryTool] = Field(default=[])
    """The memory tools that the model may call. The gateway runs them."""
    optional_tools: list[MemoryTool] = Field(default=[])
    """More of them, which are left out for a model that can't call tools."""
    max_tool_steps: Annotated[int, Field(ge=1, le=32)] = 4
    """How many rounds of memory tools a turn may take before the model must answer."""


class Preset(StrictModel):
    """An agent of Backstory's gateway."""

    json_schema: str = Field("", alias="$schema")
    """Where an editor finds this schema."""
    description: str = ""
    aliases: list[Name] = Field(default=[])
    """Other model names that lead to this agent."""
    prompt_file: Annotated[str, Field(min_length=1)] | None = None
    """The system prompt, relative to this file. Unset: `NAME.prompt.md`."""
    model: Name | None = None
    """An upstream model's name. Unset: the inference service's own."""
    sampling: Sampling = Sampling()
    extra_body: dict[Name, JsonValue] = Field(default={})
    """Further fields for each request to the upstream, such as DeepSeek's `thinking`."""
    timeout_seconds: Annotated[float, Field(gt=0, le=3600)] = 300
    """How long a turn may take, with any wait for the turn before it."""
    time_zone: Annotated[Name, AfterValidator(_known_zone)] | None = None
    """The users' zone, as an IANA name, where a request gives none. Unset: each user's last."""
    memory_policy: Literal["none", "thread_window"]
    """`none` reads and stores nothing. `thread_window` needs a user and a thread."""
    memory: Memory = Memory()

    @model_validator(mode="after")
    def _memory_has_a_policy(self) -> Self:
        if self.memory_policy == "none" and self.memory != Memory():
            raise ValueError('memory: has no effect while memory_policy is "none"; remove it')
        return self
