"""Passwords, which people choose, so that only their place tells them from other words."""

from collections.abc import Iterator

from backstory_memory.text.sensitive.randomness import is_stand_in, looks_random
from backstory_memory.text.sensitive.searching import Span, follows, matches, pattern

_QUOTED = r"""(?:'([^'\n]{4,128})'|"([^"\n]{4,128})")"""
_ARGUMENT = rf"""(?:{_QUOTED}|([^\s"'`]{{4,128}}))"""
# What a text must hold for a pattern to be tried; then the pattern, whose last group is a password.
_PLACES = [
    (mark, pattern(source))
    for mark, source in (
        (
            "://",
            r"""://[\w.%+@-]{0,64}:(?!\d+[/?\#,])([^\s"'`<>]{1,128}?)@
            (?=[\w\[][^\s@/"',]{0,128}+(?!@))""",
        ),
        ("@tcp(", r""":([^\s:"'`]{1,128})@tcp\("""),
        (" -", r"""\ (?:-u|--user|--proxy-user|--auth)[ =]?["']?[\w.@-]{1,64}:([^\s"'`]{4,128})"""),
        (" -u", r"""\ -u\ ["']?([\w+/=-]{20,128}):(?![^\s"'])"""),
        (
            " -",
            rf"""(?:mysql|mariadb|mongo|sshpass|sqlcmd|login|ldap|mosquitto)
            (?<!run\ mysql)[^\n|;&]{{0,160}}?\ -[pPaw]\ ?{_ARGUMENT}""",
        ),
        ("redis-cli", rf"redis-cli[^\n|;&]{{0,160}}?\ -a\ ?{_ARGUMENT}"),
        ("sqlplus", r"sqlplus\ (?:-\w\ )?\w{1,32}/([^\s@]{4,128})"),
        ("nuget", rf"nuget\ push[^\n]{{1,160}}?\ -k\ {_ARGUMENT}"),
        # A door's or a locker's code stays: people ask for those to be remembered.
        ("", r"(?:card|bank|ATM|SIM|sim)\ (?:PIN|pin)(?:\ is\ |\ ?[:=]\ ?)(\d{4,8})\b"),
        (" code", r"(?:backup|recovery)\ codes?(?:\ is|\ are|:)?\ (?=[\w-]*\d)([\w-]{8,64})"),
        ("sudo -S", rf"echo\ {_ARGUMENT}\ ?\|\ ?sudo\ -S"),
        ("echo ", rf"echo\ {_ARGUMENT}\ ?\|[^\n]{{1,120}}(?:--password-stdin|devops\ login)"),
        ("chpasswd", r"""\w:([^\s"']{4,128})["']?\ ?\|\ ?(?:sudo\ )?chpasswd"""),
        ("SecureString", rf"ConvertTo-SecureString\ (?:-String\ )?{_QUOTED}"),
        ("IDENTIFIED", rf"IDENTIFIED\ (?:WITH\ \w{{1,32}}\ )?BY\ {_QUOTED}"),
        ("uth", rf"""(?:auth\ ?=\ ?|BasicAuth)\(["'][^"'\n]{{1,64}}["'],\ ?{_QUOTED}"""),
        (".login(", rf"\.login\([^,\n]{{1,64}},\ ?{_QUOTED}"),
        ("getConnection(", rf"getConnection\((?:[^,\n]{{1,160}},\ ?){{2}}{_QUOTED}"),
        ("jwt.", rf"jwt\.(?:sign|verify)\((?:\{{[^}}]{{0,200}}\}}|[\w.]{{1,64}}),\ ?{_QUOTED}"),
        ("assword", rf"""[Pp]assword["'\]]{{1,3}}\)\.(?:fill|type|send_?[kK]eys)\({_QUOTED}"""),
        (":5432:", r":5432:[\w*-]{1,64}:[\w*-]{1,64}:(\S{4,128})"),
        (
            "",
            r"""(?:[Ll]og\ ?in|[Cc]red(?:ential)?s|account(?=:\ \S+@))
            (?::|\ is|\ are|\ with|\ as)\ [\w.@-]{2,64}
            (?:\ /\ |/|:)(?=\S{0,64}\d)([^\s"'`/]{5,128}[^\s"'`/.,])(?!/)""",
        ),
        (
            " pass",
            r"""(?<!\S)(?=\S{0,64}\d)[`"']?([^\s`"']{6,64}+)[`"']?
            \ (?:is|was|as)\ (?:my|the|our)\ (?:\w{1,16}\ ){0,3}password\b""",
        ),
    )
]


def in_commands(text: str) -> Iterator[Span]:
    """In a URL, a command line, a statement or a call."""
    for mark, place in _PLACES:
        for match in matches(place, text) if mark in text else ():
            value = match[match.lastindex or 0]
            is_quoted = text[match.start(match.lastindex or 0) - 1] in "'\":"
            is_code = value.isdigit() and mark in ("", " code")
            if is_code or (not _PATH_OR_PORTS.fullmatch(value) and _is_password(value, is_quoted)):
                yield match.span(match.lastindex or 0)


_ASSIGNMENT = pattern(
    r"""(?P<suffix>(?:[_-]?(?i:prod|dev|staging|live|test|old|new|value|base|\d)){0,2})
    (?:\ \([\w ]{1,32}\))? ["'`*\]]{0,3} [ \t]{0,24}
    (?: (?:(?::\ ?\w{1,12}\ )?(?P<sign> => | := | [:=>→] | (?<=[ *`])\| | (?<=["']), )(?!=))?
        (?P<field>\s{0,24}["']?value["']?\ ?[:=])? )
    (?P<words>
        (?:(?:for|to|of|on|at|in|del?|du|für|от)\ (?:[^\s:]{1,32}\ ){0,4}?[^\s:]{1,32}\ ?)?
        (?: (?<![a-z])(?:is|(?<=')s|was|to|ist|lautet|es|est|é|-|—)
            (?:\ (?:now|still|just|set\ to))?[ :]
            | : | [是为為は는은]:? )
    )?
    (?P<gap>[ \t]{0,24}(?:\*\*\ ?)?(?:\r?\n(?:```\w{0,8}\n|\n)?)?)
    (?: [bru]?"(?P<double>[^"\n]{4,200})" | [bru]?'(?P<single>[^'\n]{4,200})'
        | `(?P<ticked>[^`\n]{4,200})`
        | (?P<bare>[a-z]{4}(?:\ [a-z]{4}){3}\b
            | (?<=phrase:\ )[a-z]{3,}(?:\ [a-z]{3,}){3,23}(?![^\n.])
            | [!\#-&(-_a-~]{4,200}+) )"""
)
# What ends a value that has no quotes: the next setting, a closing tag, or punctuation.
_BARE_END = pattern(r"[;&,][A-Za-z_ ]{2,32}=|[;,][A-Za-z]+\Z|</|(?:[.,;:?)\]}>|\\]|\*\*){1,4}\Z")
_PATH_OR_PORTS = pattern(r"[~./].*|\w+://.*|[A-Z]:\\.*|[\w.-]+/[a-z_./-]+|[\d.:_-]+")
_CODE = pattern(
    r"""[A-Za-z_*&@$][\w.:>-]*(?:[(\[{<][\w.,()\[\]{}<>=:*+$-]*) | .*->.*
    | [(\[{<\\-].* | \w+=\w* | 0x\w+
    | [A-Za-z_$]\w*(?:(?:\??\.|->|::|\|)[A-Za-z_]\w*)+(?<!\d\d)!?"""
)
_VERSION_OR_URL = pattern(r"\d+(?:\.\d+)+|https?://.*")
# As in "the password is incorrect", and unlike two words that are run together.
_ORDINARY_WORD = pattern(
    r"""[A-Za-z]{1,10} | [a-z]+-[a-z]+
    | [A-Za-z]*(?:ed|ing|ly|ble|ive|[ae]nt|[ao]ry|ion|al|ous|ct|ate|ful|s|ic|ere|ten)"""
)
_FIRST_ARGUMENT = pattern(r"""\(\ ?["'][\w.-]*\Z""")
_SETTING = pattern(r"(?:\b[A-Z][A-Z\d_]+|--[a-z-]+)\Z")
# These are everyday words too, so less of what follows them is a value.
_EVERYDAY = pattern(r"(?<![A-Za-z_])(?i:pass|pwd)\Z")


def assigned(text: str, start: int, end: int, is_password: bool) -> Iterator[Span]:
    """The value that a name is given in a file, a command or a sentence.

    The name is a word for "password", or else one such as `JWT_SECRET`.
    """
    if not (match := _ASSIGNMENT.match(text, end)):
        return
    group, sign, words = match.lastgroup or "", match["sign"], match["words"] or ""
    first, value, is_bare = match.start(group), match[group], group == "bare"
    is_joined = first == match.end("suffix") and text[start].isascii()
    if is_joined or ("\n" in match["gap"] and ":" not in (sign, words.rstrip()[-1:])):
        return
    is_argument = not is_bare and follows(_FIRST_ARGUMENT, text, start)
    if sign == "," and not (match["field"] or is_argument):
        return
    if is_bare:
        cut = _BARE_END.search(value)
        if cut and not (cut[0] in (")", "]", "}") and set(value) & set("([{")):
            value = value[: cut.start()]
        is_code = _CODE.fullmatch(value) or _PATH_OR_PORTS.fullmatch(value)
        if is_code and not (is_password and value.isdigit() and (sign or words)):
            return
    elif _VERSION_OR_URL.fullmatch(value):
        return
    is_set = bool(sign or match["field"])
    if not (is_set or (is_password and words and not follows(_EVERYDAY, text, end, 5))):
        # As in `.netrc`, after a flag, or in "user ann, password ...".
        may_follow = is_password and ("is" in words or not follows(_EVERYDAY, text, end, 5))
        if not (may_follow and (_is_mixed(value) or _PASSPHRASE.fullmatch(value))):
            return
    is_setting = is_set and match.start("sign") == match.end("suffix")
    is_setting = is_setting and follows(_SETTING, text, end)
    # A constant in code, such as `USERS_KEY = "user-list"`, may be just a name.
    is_chosen = is_password or (is_setting and is_bare and sign == "=")
    if not is_chosen and (_NAME.fullmatch(value) or "\\" in value):
        return
    is_said = bool(words) and not _ORDINARY_WORD.fullmatch(value)
    is_literal = not is_bare or is_setting or is_said or " " in value
    if _is_password(value, is_literal):
        yield first, first + len(value)


_NAME = pattern(r"[*&@:]{0,2}[A-Za-z_.:/ -]*[?!]?|[a-z]+\d?(?:_[a-z]+\d?)+|[A-Z]+(?:_[A-Z\d]+)+")
_NO_VALUE = pattern(
    r"""(?i:(?:my|the|a|some|test|new|old|user|db|top|wrong|bad)?(?:[_ -]|%20)?
    (?:pass(?:word|wd|phrase)?|pwd?|secret|token|key)\d?
    |string|required|optional|undefined|(?:sha|md|utf|base|aes|u?int|x|pkcs|arg)-?\d+\w?)"""
)
# Words with hyphens, or the four groups of an app password.
_PASSPHRASE = pattern(r"[A-Za-z]{3,}(?:-[A-Za-z]{3,}){2,}(?<!ed)|[a-z]{4}(?:\ [a-z]{4}){3}")
# A passphrase, unless it is a rule such as "must have 8 characters".
_WORDS_AND_A_NUMBER = pattern(r"(?!.*\b(?:password|must|least|char))(?:[a-z\d]+\ ){3,}\w+")


def _is_mixed(value: str) -> bool:
    return len(value) >= 7 and any(map(str.isdigit, value)) and any(map(str.isalpha, value))


def _is_password(value: str, is_literal: bool) -> bool:
    """A plain word could be a variable or prose, unless it is known to be a literal."""
    if len(value) < 6 or is_stand_in(value) or _NO_VALUE.fullmatch(value):
        return False
    if _PASSPHRASE.fullmatch(value):
        has_no_word = any(set(group).isdisjoint("aeiouy") for group in value.split())
        return " " not in value or has_no_word or looks_random(value.replace(" ", ""))
    if not _NAME.fullmatch(value):
        if " " in value:
            return is_literal and bool(_WORDS_AND_A_NUMBER.fullmatch(value))
        return value.isascii() and any(map(str.isalnum, value))
    if "password" in value.lower():
        return False
    if " " in value:
        # A passphrase, and not a sentence such as "Must not be empty".
        return is_literal and value.count(" ") >= 3 and value.islower()
    is_word = len(value) >= 8 and (value.rstrip("!").isalpha() or value.count("-") >= 2)
    is_random = len(value) >= 10 and looks_random(value)
    return is_random or (is_literal and (is_word or _is_mixed(value)))
