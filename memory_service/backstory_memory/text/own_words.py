"""Tells a writer's own words from what they quote, paste or say in a role. The cues are English."""

import re
from collections.abc import Iterator

# Stands for each character that is not the writer's own, so that positions stay as they were.
MASK = "§"
# Longer messages are mostly pasted material, and the writer speaks at their start.
MOST_CHARACTERS = 8000
# A longer message holds its text already.
_LONGEST_ANNOUNCEMENT = 160


def _pattern(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.IGNORECASE | re.MULTILINE)


_SET_APART = _pattern(
    r"(?s:```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|\"\"\".*?(?:\"\"\"|\Z)|'''.*?(?:'''|\Z))"
    r"|(?s:<(?P<tag>[a-z][\w-]{0,30})(?: [^<>\n]{0,200})?>(?:(?!<(?P=tag)>).)*?</(?P=tag)>)"
    r"|`[^`\n]*`|^ {0,3}>.*|^(?: {4}|\t)(?!\s*(?:[-*•]|\d+[.)]) ).*"
    r"|^[ \t]*(?://|/\*|-- |[{}\[]).*|^.*[;{}][ \t]*$"
    # One word in quotation marks is a name or a term. More are a quotation.
    r"|(?P<word>\"[^\"\s]{1,40}\")|(?<![\w\"])\"(?=\S)[^\"]{0,4000}(?:\"|\Z)"
    r"|[“„][^”“\s]{0,40}\s[^”“]{0,4000}[”“]|«[^«»]{0,4000}»|「[^「」]{0,4000}」"
    r"|(?<![\w'])['‘](?:I|my|we|call me|hi|hello)\b[^\n]{0,400}?'(?!\w)"
)
_WORK_ON_TEXT = (
    r"translat\w+|proof-?read\w*|re-?writ\w+|re-?word|rephrase|paraphrase|summari[sz]e|transcribe"
    r"|edit|correct|fix|polish|shorten|improve|critique|grade|review|check|analy[sz]e|classify"
    r"|extract|parse|redact|anonymi[sz]e|format|convert|continue|complete|finish|punctuate|tidy"
    r"|clean up|repeat|read|reply|respond|answer|say|type|spell|pronounce|simplify|rate|make"
    r"|fill in|conjugate|underline|unscramble|dictate|print|echo|copy"
)
TEXTS = (
    r"e-?mails?|letters?|messages?|texts?|dms?|posts?|tweets?|reviews?|comments?|articles?|essays?"
    r"|paragraphs?|passages?|sentences?|phrases?|lines?|excerpts?|extracts?|quot(?:es?|ations?)"
    r"|transcripts?|dialogues?|monologues?|scripts?|scenes?|stor(?:y|ies)|chapters?|poems?|lyrics?"
    r"|bios?|cvs?|r[ée]sum[ée]s?|applications?|tickets?|complaints?|testimonials?|drafts?|samples?"
    r"|examples?|templates?|prompts?|personas?|characters?|homework|exercises?|voicemails?|logs?"
    r"|captions?|subtitles?|speech|ads?|listings?|postcards?|worksheets?|flashcards?|inputs?"
    r"|outputs?|snippets?|responses?|reply|entry|intro|opening|(?:test|sample|dummy) data"
)
_SPEAKS = (
    r"(?<!\bI )(?:wrote|writes|says?|said|sent(?: me| us)?|posted|replied|texted(?: me)?|reads"
    r"|asks|goes(?! for)|told me|begins|starts|pasted|forwarded|received|e-?mailed(?: me)?)"
)
# The words before a colon that say that another text comes next.
_INTRODUCES = _pattern(
    rf"(?:^|[,;] |\b(?:you|please|and|to|me|now|just) )\W{{0,6}}(?:{_WORK_ON_TEXT})\b(?! sure)"
    rf"|\b(?:{TEXTS})\b|\b{_SPEAKS}\b|\bthe following\b|\b(?:is|does|of|about|at) this\b"
    r"|\b(?:in|into|to) (?:english|french|german|spanish|italian|portuguese|dutch|japanese|chinese"
    r"|korean|polish|russian|arabic|swedish|turkish|greek|hindi)\b|\b(?:got|found|saw) this\b"
    r"|^\W{0,6}from (?!now|today)"
)
_ABOUT_ONESELF = _pattern(r"\b(?:about (?:me|myself|us)|remember|in mind|context|background)\b")
_COLON = re.compile(r":(?=\s|\Z)")
# The same, as a sentence of its own: "Please translate this." or "Here is her email."
_POINTS_AT_TEXT = _pattern(
    rf"\b(?:{_WORK_ON_TEXT})(?: to)? (?:th(?:is|ese)(?= (?:for|in|into|to|please|from)\b"
    r"|\W{0,6}$)"
    rf"|the following|(?:this|these|the|my|his|her|their) (?:[\w']+ ){{0,2}}(?:{TEXTS})\b)"
    rf"|\b(?:here(?:'s| is| are)|below is|this is|pasting|I (?:got|received|found))"
    rf" (?:[\w']+ ){{0,4}}(?:{TEXTS}|{_SPEAKS})\b|\b(?:{TEXTS}) below\b|\b{_SPEAKS} "
    r"(?:me )?this\b"
    r"|^\W{0,6}(?:please )?(?:translate|proof-?read)\b"
)
_TRANSLATES_NEXT = _pattern(r"\b(?:translate|proof-?read) (?:this|these|the following|in)")
_POINTS_BACK = _pattern(
    r"\b(?:translate|proof-?read|rephrase|reword|rewrite|correct|summari[sz]e|say|put|fix|check)"
    r" (?:the (?:\w+ )?above|(?:th(?:at|is)|it) (?:in|into|to) (?-i:[A-Z]))"
    r"|\b(?:translate|proof-?read) (?:that|this|it)\b"
    r"|\bis (?:that|this|the above) (?:sentence |grammar )?(?:grammatical\w*|correct \w+"
    r"|good english)"
    r"|\b(?:that|this)(?:'s| is| was) (?:what (?!I\b)[\w ]{1,30} (?:wrote|said|sent)"
    rf"|(?:from|how) (?:an?|the|my|his|her) (?:[\w']+ ){{0,2}}(?:{TEXTS}|novel|book|song|film))\b"
)
_LETTER = _pattern(
    r"^[ \t]*(?:dear [\w .'-]{1,40}[,:]|to whom it may concern|(?:from|subject|fwd?): "
    r"|-+ ?(?:forwarded|original) message|begin forwarded|on .{5,80} wrote:)"
)
# A line of a transcript: a name, perhaps after a time, and a colon.
_SPEAKER = re.compile(
    r"(?:^|(?<=[.!?] ))[ \t*]*(?:\[?\d[\d:/., -]{3,20}(?:[AP]M)?\]? ?)?"
    r"(?P<name>[A-ZÀ-Þ][\w.'-]{0,20}(?: [A-ZÀ-Þ\d][\w.'-]{0,20}){0,2})"
    r"(?: \([^)\n]{1,30}\))?\**:\**[ ].*",
    re.MULTILINE,
)
_LABEL = _pattern(
    r"(?:context|background|note|nb|fyi|btw|p\.?s\.?|update|edit|correction|reminder|important|also"
    r"|news|problem|issue|question|goal|situation|constraints?|caveat|warning|disclaimer|confession"
    r"|remember|rules?|tl;?dr|anyway|ok|okay|honestly|again|first|second|third|finally|oh|well|so"
    r"|about me|heads-up|heads up|good news|bad news|big news|fun fact|side ?note|name|allergies"
    r"|diet|location|job|work|family|budget|preferences?|requirements?|status|plan|plus|hi|hey"
    r"|hello|sorry|actually|unrelated|aside|catch|thing|request|however|but|and|me|clarification)$"
)
_ROLE_PLAY = _pattern(
    r"\b(?:let's|let us|we'll|we will|we're going to|can we|shall we|want to|time to|like to"
    r"|please)"
    r" (?:do |try |start |have |play )?(?:an? |some )?(?:\w+ )?(?:role[- ]?play|pretend|rp\b"
    r"|improv\b)"
    r"|(?:^|(?<=[.!?] ))\W{0,6}(?:(?:now|ok|okay|so),? )?(?:pretend|role[- ]?play\w*"
    r"|in[- ]character|ic:"
    r"|(?:imagine|suppose|let's say|assume) (?:that )?(?:I|we|my|you're|you are)\b)"
    r"|\b(?:in|for) (?:this|our) (?:\w+ )?(?:role[- ]?play|scenario|scene|story|campaign"
    r"|simulation)\b"
    r"|\bI(?:'ll| will|'m going to|'m| am) (?:be )?play(?:ing)? (?:as|the (?:role|part)"
    r"|an? \w+ (?:named|called))"
    r"|\byou(?:'re| are| be|'ll be| play) (?:an?|the|my) [\w -]{1,40},? and I(?:'m| am|'ll be"
    r"|'ll play)"
    r" (?:an?|the|your)\b|\b(?:stay|staying|speaking|remain) (?:in character|as my character)"
    r"|\blet's play (?:a game|d&d|dungeons)|\byou(?:'re| are) (?:the|my) "
    r"(?:dm|gm|(?:dungeon|game) master)"
    r"|\b(?:for|as|meet|is) (?:my|a|our|the) (?:\w+ )?(?:character|protagonist|persona|npc)\W"
    r"|\b(?:in the (?:voice|first person) (?:of|as)|from the (?:point of view|perspective) of)\b"
)
_OUT_OF_ROLE = _pattern(
    r"\b(?:out of character|ooc|in real life|irl|back to (?:reality|real life)|for real"
    r"|(?:end|stop|enough|done with|drop)(?: of)?(?: the| this| our)? (?:role[- ]?play|pretend"
    r"|game|act\b))"
)
_LASTING_ROLE = _pattern(r"play|\w pretend|in.character|\byou|\brp\b|improv")
# Most messages have none of these, and are not searched further.
_MAY_CHANGE_ROLE = re.compile(r"play|pretend|character|you|rp|improv|ooc|real|irl|game|act")
_ANNOUNCES = _pattern(
    r"\b(?:I(?:'ll| will|'m going to|'m about to)|let me) paste\b|\b(?:in )?my next message\b"
    r"|\b(?:translate|proof-?read) (?:something|some text|what(?:ever)? I|a (?:text|letter))\b"
)
# A paragraph that starts so is the writer's again, after what they pasted.
_RESUMES = _pattern(
    r"\n[ \t]*\n(?=(?:by the way|btw|fyi|for context|(?:for )?background|side note|unrelated)\b)"
)
_RULE = re.compile(r"^[ \t]*(?:-{3,}|={3,}|\*{3,})[ \t]*$", re.MULTILINE)
_SENTENCE = re.compile(
    r"(?:\b(?:Dr|Mr|Mrs|Ms|Mx|Prof|[Ss]t|Mt|vs|e\.g|i\.e|[A-Z])\.|\.(?=\w)|[^.!?\n。！？])+[.!?。！？]*"
)


def sentences(text: str) -> Iterator[tuple[int, int]]:
    """Their ranges, without the space around them. A line's end ends one too."""
    for found in _SENTENCE.finditer(text):
        if stripped := found[0].strip():
            start = found.end() - len(found[0].lstrip())
            yield start, start + len(stripped)


def own_words(message: str) -> str:
    """The message at the same length, with `MASK` over all that is not said in one's own voice."""
    text = _SET_APART.sub(_mask_match, message.replace("’", "'"))
    if letter := _LETTER.search(text):
        text = _mask(text, letter.start(), _end_of_paste(text, letter.start()))
    if role := _ROLE_PLAY.search(text):
        leaves = _OUT_OF_ROLE.search(text, role.end())
        text = _mask(text, role.start(), leaves.start() if leaves else len(text))
    done = 0
    for start, end in list(sentences(text)):
        if start >= done and (pasted := _pasted(text, start, end)):
            text, done = _mask(text, *pasted), pasted[1]
    return _SPEAKER.sub(
        lambda line: line[0] if _LABEL.match(line["name"]) else _masked(line[0]), text
    )


def is_in_role(message: str) -> bool | None:
    """Whether the message starts a role play or ends one. None if it does neither."""
    if not _MAY_CHANGE_ROLE.search(message.lower()):
        return None
    text = _SET_APART.sub(_mask_match, message.replace("’", "'"))
    role = _ROLE_PLAY.search(text)
    if _OUT_OF_ROLE.search(text, role.end() if role else 0):
        return False
    # A supposition, or a text to be written in some voice, lasts for its own message only.
    return True if role and _LASTING_ROLE.search(role[0]) else None


def announces_text(message: str) -> bool:
    """Whether the next message will be pasted: "Can you translate something for me?"."""
    return (
        len(message) < _LONGEST_ANNOUNCEMENT
        and ":" not in message
        and bool(_ANNOUNCES.search(message))
    )


def _pasted(text: str, start: int, end: int) -> tuple[int, int] | None:
    """The range of the text that this sentence introduces, or points back at."""
    sentence = text[start:end]
    colon = _COLON.search(sentence)
    lead = sentence[: colon.start()] if colon else ""
    if colon and _INTRODUCES.search(lead) and not _ABOUT_ONESELF.search(lead):
        begins = start + colon.end()
    elif _POINTS_BACK.search(sentence) and not text[end:].strip() and MASK not in text:
        return 0, start
    elif _POINTS_AT_TEXT.search(sentence) and MASK not in sentence:
        # On the same line, "Fix my essay. I'm a beginner." goes on in the writer's own voice.
        line_end = text.find("\n", end)
        begins = end if _TRANSLATES_NEXT.search(sentence) else line_end
    else:
        return None
    # A text in quotation marks or a fence is masked already, and ends where they do.
    if begins < 0 or text[begins:].lstrip().startswith(MASK):
        return None
    return begins, _end_of_paste(text, begins)


def _end_of_paste(text: str, begins: int) -> int:
    opening = _RULE.search(text, begins)
    if opening and not text[begins : opening.start()].strip():
        closing = _RULE.search(text, opening.end())
        return closing.end() if closing else len(text)
    resumes = _RESUMES.search(text, len(text) - len(text[begins:].lstrip()))
    return resumes.start() if resumes else len(text)


def _mask_match(found: re.Match[str]) -> str:
    return found[0] if found["word"] else _masked(found[0])


def _mask(text: str, start: int, end: int) -> str:
    return text[:start] + _masked(text[start:end]) + text[end:]


def _masked(text: str) -> str:
    return "\n".join(MASK * len(line) for line in text.split("\n"))
