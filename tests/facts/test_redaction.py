import base64
import gzip
import json
import random
import sysconfig
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backstory.messages import to_dict, to_message
from backstory.v1.message_pb2 import Message, ToolCall
from backstory.v1.transcript_pb2 import Redaction
from backstory_memory.text.redaction import RedactionSettings, Redactor

redactor = Redactor(RedactionSettings())
# Put together here, so that secret scanners leave this file alone.
RANDOM = "Zq7Lm2Xc9Vb4Nt8Rk1Wd5Hy3Jf6Gs0PaUe"
PRIVATE_KEY = f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{RANDOM}\nAb==\n-----END RSA PRIVATE KEY-----"


def clean(text, role="user", **redaction):
    message, counts = redactor.without_counting(
        Message(role=role, content=text), Redaction(**redaction)
    )
    return message.content, dict(counts)


def clean_arguments(arguments):
    call = ToolCall(function=ToolCall.Function(name="f", arguments=arguments))
    message, _ = redactor.without_counting(
        Message(role="assistant", tool_calls=[call]), Redaction()
    )
    return message.tool_calls[0].function.arguments


SENSITIVE = [
    ("card_numbers", "CARD", "Pay with {}.", "4111 1111 1111 1111"),
    ("card_numbers", "CARD", "In 2024 {} 12/27", "5555-5555-5555-4444"),
    ("card_numbers", "CARD", "{} 123", "4111 1111 1111 1111"),
    ("card_numbers", "CARD", "卡号{}。", "4111111111111111"),
    ("card_numbers", "CARD", "Amex {}", "3782 822463 10005"),
    ("ssns", "SSN", "SSN {}", "219-09-9999"),
    ("ssns", "SSN", "My social security number is {}.", "219099999"),
    ("phone_numbers", "PHONE", "Try {}, please", "(415) 555-0134"),
    ("phone_numbers", "PHONE", "tel:{}", "415-555-0134"),
    ("phone_numbers", "PHONE", "Try {} 3 times", "+1 415.555.0134"),
    ("phone_numbers", "PHONE", "Try {} 3 times", "+44 (0)20 7946 0958"),
    ("phone_numbers", "PHONE", "It is {}.", "+4915112345678"),
    ("phone_numbers", "PHONE", "It is {}.", "020 7946 0958"),
    ("phone_numbers", "PHONE", "Call me on {}.", "4155550134"),
    ("phone_numbers", "PHONE", "Meine Telefonnummer ist {}", "0151-2345678"),
    ("phone_numbers", "PHONE", r"Ann\n{}", "415-555-0134"),
    ("phone_numbers", "PHONE", "**{}**", "415-555-0134"),
    ("phone_numbers", "PHONE", "请打{}找我", "415-555-0134"),
    ("phone_numbers", "PHONE", "我的是{}请回复", "13812345678"),
    ("phone_numbers", "PHONE", "番号は{}です", "０９０－１２３４－５６７８"),
    ("phone_numbers", "PHONE", "Mon portable : {}", "06 12 34 56 78"),
    ("phone_numbers", "PHONE", "Reach Ana on {} today", "256 512 1024"),
    ("secrets", "SECRET", "DB_PASS={}", "hunter22"),
    ("secrets", "SECRET", "STRIPE_KEY={}", RANDOM),
    ("secrets", "SECRET", "Try {}.", f"xai-{RANDOM}"),
    ("secrets", "SECRET", "The key is `{}`", RANDOM),
    ("secrets", "SECRET", "\x1b[1mtoken\x1b[0m: \x1b[32m{}\x1b[0m", RANDOM),
    ("secrets", "SECRET", r"Loaded \u001b[32m{}\u001b[0m", f"ghp_{RANDOM}"),
    ("secrets", "SECRET", "API密钥：{}，请保密", RANDOM),
    ("secrets", "SECRET", "mysql -u root -p{} shop", "Summer2024!"),
    ("secrets", "SECRET", "redis-cli -p 6380 -a {} ping", "Summer2024"),
    ("secrets", "SECRET", "sqlplus hr/{}@//db:1521/hr", "Summer2024"),
    ("secrets", "SECRET", "echo {} | az devops login", RANDOM),
    ("secrets", "SECRET", 'getConnection(url, "root", "{}")', "student3876"),
    ("secrets", "SECRET", "jwt.sign({{ id: 1, a: 2 }}, '{}')", RANDOM),
    ("secrets", "SECRET", "page.getByLabel('Password').fill('{}')", "Qa!mgduRpkT"),
    ("secrets", "SECRET", "test account: qa@example.com / {}", "Fjord#6179"),
    ("secrets", "SECRET", 'My passphrase is "{}"', "tall owls borrow 49 ladders"),
    ("secrets", "SECRET", "https://hook.eu2.make.com/{}", RANDOM),
    ("secrets", "SECRET", "Uid=app;Pwd={};Encrypt=true", "Blue.Falcon77"),
    ("secrets", "SECRET", "Use {} here", f"sk-proj-{RANDOM}"),
    ("secrets", "SECRET", "Use {} here", f"ghp_{RANDOM}"),
    ("secrets", "SECRET", "id={}", "AKIA" + RANDOM[:16].upper()),
    ("secrets", "SECRET", "jwt {}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
    ("secrets", "SECRET", "Authorization: Bearer {}", RANDOM),
    ("secrets", "SECRET", 'STRIPE_API_KEY = "{}"', RANDOM),
    ("secrets", "SECRET", "DB_PASSWORD={}", "Tr0ub4dor!"),
    ("secrets", "SECRET", "postgresql://app:{}@db/main", "hunter2"),
    ("secrets", "SECRET", "Here:\n{}\nThanks", PRIVATE_KEY),
]


@pytest.mark.parametrize(("kind", "label", "sentence", "value"), SENSITIVE)
def test_each_kind_is_redacted_unless_turned_off(kind, label, sentence, value):
    text = sentence.format(value)
    assert clean(text) == (sentence.format(f"[REDACTED_{label}]"), {kind: 1})
    assert clean(text, **{kind: False}) == (text, {})


ORDINARY = [
    "2024-03-15",
    "2024-03-15 10:30:00.123456+02:00",
    "192.168.1.20",
    "1699999999123",
    "order 4111 1111 1111 1112",
    "order 112-1234567-1234567",
    "550e8400-e29b-41d4-a716-446655440000",
    "41111111-1111-1111-4155-550134219099",
    "def f():\n\tif x:\n        return  1\r\n\n\n",
    "0.4111111111111111",
    "https://example.com/status/4111111111111111",
    "ISBN 978-3-16-148410-0",
    "at +37.7749295, -122.4194155",
    "+2024-03-15 10:00 added\n+1699999999123",
    "sizes 128 256 512 1024 2048",
    "up by +20 000 000 000",
    "the call took 1234567 ns on my phone 2024-03-15",
    "api_key = os.environ['OPENAI_API_KEY']",
    "token = refresh_access_token_v2(user)",
    "API_KEY=your-api-key-goes-here",
    "password = request.form2.password",
    "postgresql://app:${PASSWORD}@db:5432/main",
    "pip install sk-learn-extras-for-everyone",
    "Basic internationalisation/localisation",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "My locker code word is heron",
    "The door code is 4417",
    "layers: 256 512 1024",
    "pad_token = Qwen2TokenizerFast",
    "1 1 2 3 5 8 13 21 34 55 89 144 233 377 610 987 1597 2584 4181 6765",
    "610 987 1597",
    "token = get_token(user)",
    "password = PasswordField('Password', validators=[DataRequired()])",
    "693F 6940 6941 6942 6943 6944",
    '{"id": 4111111111111111, "key": "550e8400-e29b-41d4-a716-446655440000"}',
    f'{{"next_page_token": "{RANDOM}", "customer": "cus_{RANDOM[:14]}"}}',
    "private_key: ed25519.Ed25519PrivateKey",
    'errors = {"password": "must have 8 or more letters"}',
    'echo "attempt42failed" | grep login',
    "The password is incorrect, so pass it again",
    "Fix the token refresh in 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "订单号13812345678已发货",
]


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_kept_byte_for_byte(text):
    assert clean(text) == (text, {})


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("<think>\nHmm.\n</think>\n\nParis.", "Paris."),
        ("One. <thinking>so</thinking> Two.", None),
        ("Why does it print `</think>` twice?", None),
        ("It prints </think>\nand then stops.", None),
        ("<think>cut off", ""),
        ("opened by the template\n</think>\nParis.", "Paris."),
        ("Use `<think>` and `</think>`.", None),
        ("```\n<think>an example</think>\n```", None),
        ("The <think> tag opens a block.", None),
    ],
)
def test_only_the_thinking_that_opens_an_answer_is_dropped(text, kept):
    assert clean(text, "assistant") == ((text, {}) if kept is None else (kept, {"thinking": 1}))
    assert clean(text, "assistant", thinking=False) == clean(text, "user") == (text, {})


def test_a_system_message_loses_its_text():
    assert clean("Be brief.", "system") == ("", {"system_prompts": 1})
    assert clean("Be brief.", "system", system_prompts=False) == ("Be brief.", {})


def test_arguments_stay_valid_json():
    arguments = r'{"card":4111111111111111, "phone_number": "4155550134","n": 1.50, "to":'
    arguments += r' ["é\ud800\n415-555-0134", "\u00e9"]}'
    assert clean_arguments(arguments) == (
        r'{"card":"[REDACTED_CARD]", "phone_number": "[REDACTED_PHONE]","n": 1.50, "to":'
        r' ["é\ud800\n[REDACTED_PHONE]", "\u00e9"]}'
    )
    assert clean_arguments('{"cut": "415-555-0134') == '{"cut": "[REDACTED_PHONE]'


def test_a_tool_result_stays_valid_json():
    result = {"env": {"name": "DB_PASS", "value": "hunter22"}, "电话": 13812345678, "n": 7}
    cleaned, _ = clean(json.dumps(result), "tool")
    hidden = {"env": {"name": "DB_PASS", "value": "[REDACTED_SECRET]"}, "电话": "[REDACTED_PHONE]"}
    assert json.loads(cleaned) == result | hidden


def test_content_blocks_lose_their_secrets_and_nothing_else():
    def blocks(phone, secret):
        image = {"type": "image", "source": {"type": "url", "url": f"https://a.test/?key={RANDOM}"}}
        return [
            {"type": "thinking", "thinking": f"Ring {phone}", "signature": RANDOM},
            {"type": "tool_use", "id": RANDOM, "input": {"data": {"api_key": secret}, "n": 3}},
            {"type": "tool_result", "tool_use_id": RANDOM, "content": f"token={secret}"},
            {"type": "tool_result", "content": [{"type": "text", "text": phone}, image]},
            {"type": "document", "source": {"type": "text", "data": phone}},
        ]

    sent = to_message({"role": "assistant", "content": blocks("415-555-0134", RANDOM)})
    cleaned, counts = redactor.without_counting(sent, Redaction())
    assert list(map(to_dict, cleaned.parts)) == blocks("[REDACTED_PHONE]", "[REDACTED_SECRET]")
    assert counts == {"phone_numbers": 3, "secrets": 2}


def test_base64_comes_through():
    blob = base64.encodebytes(random.Random(1).randbytes(150_000)).decode()
    for text in (blob, f"The key frame: data:image/png;base64,{''.join(blob.split())}"):
        assert clean(text) == (text, {})


def test_made_up_secrets_are_caught_in_the_forms_that_people_paste():
    """A model wrote and labelled them. Kept backwards, they alarm no secret scanner."""
    packed = Path(__file__).with_name("secrets.jsonl.backwards.gz").read_bytes()
    cases = list(map(json.loads, gzip.decompress(packed).decode()[::-1].splitlines()))

    def leaks(text, secret, **_):
        pieces = {secret[start : start + 8] for start in range(max(len(secret) - 7, 1))}
        cleaned, around = clean(text)[0], text.replace(secret, "")
        return any(piece in cleaned and piece not in around for piece in pieces)

    missed = [case["text"] for case in cases if leaks(**case)]
    assert len(cases) == 200 and len(missed) <= 4, missed


@pytest.mark.long
@pytest.mark.timeout(900)
def test_real_code_and_docs_are_left_alone():
    """Python's library and the installed packages, less what plainly holds phone numbers."""
    lines, changed = 0, []
    for root in map(Path, (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))):
        for file in root.rglob("*"):
            is_text = file.suffix in (".py", ".pyi", ".md", ".rst") or file.name == "METADATA"
            if is_text and not file.relative_to(root).parts[0].startswith(
                ("site-", "phonenumbers")
            ):
                text = file.read_text(errors="replace")
                kept = set(clean(text)[0].split("\n"))
                lines += text.count("\n")
                changed += [
                    one for one in text.split("\n") if one not in kept and "tel:" not in one
                ]
    print(f"{len(changed)} of {lines:,} lines changed")
    assert lines > 1_000_000 and len(changed) < lines / 100_000, changed


@pytest.mark.parametrize("off", [{"redaction": False}, {"redact_ssns": False}])
def test_a_request_overrides_the_server(off):
    lenient, message = Redactor(RedactionSettings(**off)), Message(content="219-09-9999")
    assert lenient.without_counting(message, Redaction()) == (message, {})
    assert lenient.without_counting(message, Redaction(ssns=True))[1] == {"ssns": 1}
    assert message.content == "219-09-9999"


FRAGMENTS = st.lists(
    st.sampled_from([value for *_, value in SENSITIVE] + ORDINARY)
    | st.sampled_from(["<think>", "</think>", "```", "phone ", "token=", "ssn ", "password="])
    | st.text(' -.+()/:"\\\n0149a', max_size=3),
    max_size=8,
).map("".join)


@settings(derandomize=True, deadline=None, max_examples=600)
@given(FRAGMENTS)
def test_cleaning_twice_changes_nothing(text):
    once, counts = clean(text, "assistant")
    assert clean(once, "assistant") == (once, {})
    assert bool(counts) == (once != text)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.dictionaries(st.text(max_size=8), FRAGMENTS | st.integers() | st.lists(FRAGMENTS)))
def test_any_arguments_keep_their_keys(arguments):
    assert json.loads(clean_arguments(json.dumps(arguments))).keys() == arguments.keys()


@pytest.mark.parametrize(
    "unit",
    [
        "1",
        "1 ",
        "+2-",
        "a",
        "eyJ-",
        "token=",
        "://a:",
        "a <think>",
        "phone ",
        PRIVATE_KEY[:32],
        "\\",
    ],
)
def test_long_repetitions_come_through(unit):
    """A quadratic pattern would run into the suite's timeout."""
    text = "1234567 " + unit * (200_000 // len(unit))
    assert clean(text, "assistant") == (text, {})


@pytest.mark.parametrize("before", [63_990, 127_990, 191_990, 300_000])
def test_a_secret_is_found_anywhere_in_a_long_text(before):
    text = f"{'word ' * (before // 5)}{PRIVATE_KEY}{' word' * 30_000}"
    assert clean(text) == (text.replace(PRIVATE_KEY, "[REDACTED_SECRET]"), {"secrets": 1})
