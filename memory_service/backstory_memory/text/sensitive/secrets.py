"""Keys and tokens: by their issuer's format, by their place in a URL, or by a word beside them."""

from collections.abc import Iterator

from backstory_memory.text.sensitive import passwords
from backstory_memory.text.sensitive.randomness import is_stand_in, looks_random
from backstory_memory.text.sensitive.searching import Span, follows, matches, pattern


def find_secrets(text: str) -> Iterator[Span]:
    for match in matches(_PRIVATE_KEY, text):
        yield match.span()
    yield from _by_format(text)
    yield from passwords.in_commands(text)
    for match in matches(_SECRET_URL, text):
        if looks_random(match[match.lastindex or 0].replace("/", "")):
            yield match.span(match.lastindex or 0)
    for name in matches(_NAME, text):
        start, end = name.span()
        beside = _BASE64.match(text, end), _BASE64.match(text, max(start - 24, 0), start)
        if any(run and looks_random(run[0]) for run in beside):
            continue
        if not name["password"] and follows(_OPENS_NOTHING, text, start, 16):
            continue
        if name["password"] or follows(_NAMES_A_SECRET, text, end, 20):
            yield from passwords.assigned(text, start, end, is_password=bool(name["password"]))
        yield from _random_after(text, end)
    for place in (_ALONE.fullmatch(text), *matches(_NAMED_AFTERWARDS, text)):
        if place and looks_random(place[1]):
            yield place.span(1)


# Matches a private key, whole or cut short. A header that no key follows is only source code.
_PRIVATE_KEY = pattern(
    r"""-----BEGIN\ [A-Z ]{0,20}PRIVATE\ KEY[A-Z ]{0,8}-----(?:
        (?=[^\0]{0,200}?[A-Za-z0-9+/]{24}) (?>(?:[^-]++|-(?!----))*) -----END\ [A-Z ]{1,40}-----
        | (?:\s{1,20}[A-Za-z0-9+/=]{20,})+
    )"""
)

# The look-ahead only saves time: it passes over words that are too short to be a key.
_FORMAT = pattern(
    r"""(?<![A-Za-z0-9+])(?=[\w.:/~-]{18})(?:
        (?:
            (?: sk | xai | pplx | nvapi | csk | tvly | gl(?:pat|ptt|rt|dt|cbt|oas) | xox[a-z]
                | xoxe\.xox[bp] | xapp | pypi | GOCSPX | sq0(?:atp|csp) | x(?:key|smtp)sib | PMAK
                | NRAK | AGE-SECRET-KEY | tskey | pat-(?:na|eu)1 ) -
            | (?: [sr]k | whsec | gh[pousr] | github_pat | gsk | hf | npm | r8 | do[opr]_v1 | sbp
                | shp(?:at|ss|ca|pa) | ntn | lin_api | glsa | glc | sntry[su] | ph[xs] | pcsk | lsv2
                | rubygems | nfp | figd | dckr_pat | tgp_v1 | bkua ) _
        ) (?P<issued>[\w-]{16,}(?:\.[\w-]{16,})?=*)
        | (?: (?: fc | pa | pul | key | api | token | secret ) -
            | (?:[a-z]{1,10}_)?(?: sk | pat | key | api | token | secret | (?<!pk_)(?<!cs_)live ) _
            | (?: rnd | napi | fw | jina | ops | re | fo1 | fm[12] ) _
            | (?<!/)(?: ATATT | ATBB | AKCp | dapi | EAA | 1//0 | cmVmdGtu )(?=[\w-]{32})
        ) (?P<likely>[\w-]{20,}+(?:=[0-9A-F]{8}|=*))(?![+/]|\.\w)
        | (?: hv[sbr] | ya29 | SG | dp\.(?:st|pt|ct|sa) | sl | sk | \w{14}\.atlasv1 ) \.
            (?P<dotted>[\w.-]{23,}[\w-])
        | (?<!/)(?P<exact>
            A[KS]IA[A-Z0-9]{16} | AIza[\w-]{30,40} | SK[0-9a-f]{32} | [0-9a-f]{32}-us\d\d?
            | pat\w{14}\.[0-9a-f]{64} | A{21}[B-Z][\w%]{79,100} | [\w.~-]{3}\dQ~[\w.~-]{31,34}
            | [MNO](?=\w*\d)[\w-]{23,27}\.[\w-]{6}\.[\w-]{27,40}
            | LS0tLS1CRUdJTiB(?:SU0EgUFJJ|QUklWQVRF|FQyBQUklW|PUEVOU1NI)[\w+/]{40,}+=*
        )(?![A-Za-z0-9+/])
        | (?P<exact_in_path>
            (?:bot)?\d{8,10}:AA[\w-]{30,36} | eyJ[\w-]{8,2048}+(?:\.[\w-]{0,8192}+){1,3}\.[\w-]{10,}
        )
    )"""
)
_LONG_PIECE = pattern(r"(?=[A-Za-z]{0,15}\d)(?=\d*+[A-Za-z])[A-Za-z0-9]{16}")


def _by_format(text: str) -> Iterator[Span]:
    """The less a prefix says by itself, the more random the rest must be."""
    for match in matches(_FORMAT, text):
        group = match.lastgroup or ""
        rest = match[group][:200]
        is_evident = group.startswith("exact") or (group == "issued" and _LONG_PIECE.search(rest))
        if (is_evident and not is_stand_in(rest)) or looks_random(rest):
            yield match.span()


# An address that is itself the credential.
_SECRET_URL = pattern(
    r"""://(?:
        hooks\.slack\.com/\w{1,16}/([\w/]{24,128})
        | [a-z.]{0,8}discord(?:app)?\.com/api/webhooks/\d{1,24}/([\w-]{24,128})
        | [\w.-]{1,64}webhook\.office\.com/([\w@/-]{24,256})
        | hook\.\w{1,8}\.make\.com/(\w{24,64})
        | hooks\.zapier\.com/hooks/catch/(\d{1,12}/\w{5,16})
        | (?<!ssh://)([\w-]{20,128}):?@
        | [\w.-]{1,64}\.(?:infura\.io|alchemy\.com)/v\d/([\w-]{20,64})
        | [^\s?:]{1,256}+\?(?:[^\s&]{1,256}+&){0,16}(?:sig|X-Amz-Signature|appid|code)=
            ([\w%+/=-]{24,256})
    )"""
)
# A message that is nothing but a key.
_ALONE = pattern(r"[\s`]{0,8}((?=\w*[a-z])(?=\w*[A-Z])[A-Za-z0-9+/]{32,128}={0,2})[\s`]{0,8}")
_NAMED_AFTERWARDS = pattern(
    r"""(?<![\w+/-])([\w+/-]{20,256}+=*)[`"']?\s{1,2}(?:is|was|as|<-|[(-]\ ?(?:that's|this\ is))
    \ (?:my|the|our)\ (?:\w{1,16}\ ){0,3}(?:key|token|secret)\b"""
)

# The start of a word, or of a part of `snake_case` or `camelCase`.
_PART = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
_NAME = pattern(
    rf"""(?=[A-CHKLMPSTWa-chkmpstw\u0400-\u04ff\u30a0-\ud7a3])(?:
        (?P<password>
            (?i: pass(?:w(?:or)?d|\ ?phrase|code|wort) | kennwort | contrase[nñ]a | mot\ de\ passe
                | wachtwoord | hasło | [Пп]ароль | 密[码碼] | 口令 | パスワード | 비밀번호 )
            | (?:{_PART}|(?<=require)|(?<=store)|(?<=key)|(?<=db)|(?<=DB)|(?<=PG)|(?<=SSH))
                (?i: pass | pwd? | psk | senha )
        )
        | (?i: secret | token | key | schlüssel | credential | [Кк]люч | [Тт]окен | [密秘金][钥鑰]
            | 令牌 | キー | トークン | 키 | 토큰 )
        | {_PART}(?i: auth(?:orization)? | bearer | cred | pat | salt | pepper | cookie | clave
            | clé | chave )
        | SESS(?:ION)?ID | Basic(?=\ ) | A[KS]IA[A-Z0-9]{{16}}
    )[sS]?(?![a-z])"""
)
# Beside this, a name is only a chance run of letters.
_BASE64 = pattern(r"[A-Za-z\d+/]{24}")
_OPENS_NOTHING = pattern(
    r"""(?:(?<![A-Za-z])|(?<=[a-z]{2})(?=[A-Z]))
    (?i:(?:pub|public(?:key)?|publishable|cache|idempotency|primary|foreign|partition|sort|row
    |object|s3|page|next|continuation|sync|host|gpg|pgp|site|websocket|[bep]o[sd]|pad|unk)[ _-]?)\Z
    |(?:mon|tur|hot|hoc)\Z"""
)
# These may be chosen by a person, as a password is.
_NAMES_A_SECRET = pattern(
    r"""(?:(?i:secret|(?:api|secret|access|auth|signing|encryption|master)[ _-]?(?:key|token))
    |_KEY|_TOKEN)\Z"""
)

_REACH = 120
_LONG_RUN = pattern(r"(?<![\w+/~%$-])(?<!\w\.)[\w+/~%-][\w+/~%.|-]{15,}")
_TOKEN = pattern(r"(?>[\w+/~%.|-]{15,4096}[\w+/~-]={0,2})(?![\w(\[@=])")
# Words that say that the next random string is something else; the last is an earlier redaction.
_SOMETHING_ELSE = pattern(
    r"""(?i:sha-?\d|md5|hash|digest|checksum|commit|print|uuid|guid|etag|nonce|version|ssh-|public
    |(?<![a-z])(?:id|ref|rev|trace|request|run|job|order|iv)s?(?![a-z]))|[a-z]Id\b
    |://\S*\Z|https?:\Z|base64,|xxxxx"""
)
_NEXT_LINE = pattern(r"""(?:\n[\s`>]*|[:=(]\s*\n\s*["']|(?i:value)["']?\ ?[:=]\ ?["']?)\Z""")
_GIVEN = pattern(
    r"""\A\w{0,16}[\s"'`*:=>|,\]]*\Z|(?:[:=是为は-]|\b(?:is|was|ist|lautet|es|est))[\s"'`*]*\Z"""
)
_UUID = pattern(r"(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
# The word "key" alone names a record or a reference, as in `{"key": "<a UUID>"}`.
_BARE_KEY = pattern(r"""(?<![\w?&-])(?<!\w\ )keys?\Z""")
# Such as `cus_N8x...`, a commit or a path.
_OBJECT_ID = pattern(r"[a-z]{2,10}[_-](?=[A-Za-z0-9]+\Z)|[0-9a-f]{40}\Z|[/~.]")


def _random_after(text: str, end: int) -> Iterator[Span]:
    """The first random string soon after a word such as "key", in whatever language or syntax."""
    for run in _LONG_RUN.finditer(text, end, end + _REACH):
        if not (token := _TOKEN.match(text, run.start())):
            continue
        between, value = text[end : token.start()], token[0]
        if _SOMETHING_ELSE.search(between):
            return
        if not looks_random(value[:200]):
            continue
        if "\n" in between and not _NEXT_LINE.search(between):
            return
        if _UUID.fullmatch(value) and follows(_BARE_KEY, text, end, 8):
            return
        is_given = len(between) < 40 and _GIVEN.search(between)
        if is_given or (len(value) >= 20 and not _OBJECT_ID.match(value)):
            yield token.span()
        return
