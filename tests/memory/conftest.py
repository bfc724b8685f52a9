import hashlib
import shutil

import pytest
from huggingface_hub import hf_hub_download

from backstory.errors import BackstoryError
from tests.harness import Service, eventually
from tests.harness.scripted_model import ScriptedModel
from tests.memory.person import Person


@pytest.fixture
def person(memory, user):
    return Person(memory, user)


@pytest.fixture(scope="package")
def replica(memory):
    """A second memory service on the same database."""
    with Service("memory", database_url=memory.database_url) as service:
        yield service


@pytest.fixture(scope="package")
def scripted():
    """A memory service whose jobs ask a scripted model, and that model."""
    model = ScriptedModel()
    settings = {"job_attempts": 3, "job_retry_seconds": 0, "job_lease_seconds": 1}
    with Service("memory", inference_address=model.address, **settings) as service:
        yield service, model
    model.stop()


@pytest.fixture(scope="package")
def inference():
    with Service("inference") as service:
        yield service


@pytest.fixture(scope="package")
def served(inference, tmp_path_factory):
    """A memory service that counts with the small model's tokenizer, and has GPT-2's at hand."""
    vocabularies = tmp_path_factory.mktemp("tiktoken")
    for ours, theirs in (("merges.txt", "vocab.bpe"), ("vocab.json", "encoder.json")):
        url = f"https://openaipublic.blob.core.windows.net/gpt-2/encodings/main/{theirs}"
        cached = vocabularies / hashlib.sha1(url.encode()).hexdigest()
        shutil.copy(hf_hub_download("openai-community/gpt2", ours), cached)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIKTOKEN_CACHE_DIR", str(vocabularies))
        service = Service("memory", inference_address=inference.address, summary_wait_seconds=0)
        with service:
            patch.undo()
            for name in ("model", "gpt2"):
                eventually(lambda name=name: counted_by(Person(service, "anyone"), name) == name)
            yield service


def counted_by(person, tokenizer):
    return person.context("Hi", tokenizer=tokenizer)["report"]["tokenizer"]


@pytest.fixture(scope="package")
def rendered_tokens(inference):
    """Counts a prompt as the model would read it, from the excess that a refusal names."""
    room = inference.call("GetModel")["context_tokens"]

    def count(messages, tools=()):
        with pytest.raises(BackstoryError) as refusal:
            inference.call(
                "Generate", messages=messages, tools=list(tools), sampling={"max_tokens": room}
            )
        assert refusal.value.reason == "CONTEXT_OVERFLOW"
        return int(refusal.value.details["excess_tokens"])

    return count
