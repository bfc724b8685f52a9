"""Finds where a user speaks of themselves, their people or their project."""

import re
from collections.abc import Iterator

from backstory_memory.text.language import Language
from backstory_memory.text.own_words import MASK, own_words, sentences

# Longer messages are mostly pasted material, and the writer speaks at their start.
MOST_CHARACTERS = 8000
# A longer sentence gives a statement for each of its remarks, so that each vector says one thing.
_LONGEST = 220


def _pattern(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.IGNORECASE)


_OPENERS = (
    r"(?:\W{0,6}(?:and|but|so|also|oh|ok|okay|well|now|then|please|pls|just|btw|by the way|fyi"
    r"|anyway"
    r"|honestly|actually|hi|hey|hello|thanks|yes|yeah|since|because|as|though|although|plus"
    r"|given(?: that)?|considering(?: that)?|seeing as|(?:keep|bear)(?:ing)? in mind(?: that)?"
    r"|remember(?: that)?|note that)\b){0,4}\W{0,6}"
)
_CLAUSE_END = _pattern(
    r"[,;:]\s+| ?[—–…]\s*| --? | ?\(|\)[,;]?\s*"
    r"|\s(?=(?:because|since|as|but|so|though|although|given|considering|seeing as|now that)"
    r"(?: that)? (?:I|my|we|our)\b)|\s(?=(?:so|but|and) (?:please|can you|could you|what|how)\b)"
)
_SELF = _pattern(r"\b(?:I|im|ive|my|mine|myself|we|our|ours)\b(?![./]\w)|[我私僕]")
_AFFECTS_ME = _pattern(
    r"\b(?:(?:makes?|gives?|gets?|leaves?|keeps?|drives?|puts?|sets?|made|gave|left|put) me(?! an? "
    r"(?:list|plan|summary))|\w+(?:s|ed) (?:me|us)|(?:for|with|to|on) (?:me|us))\b"
)
_ASKS = _pattern(
    rf"{_OPENERS}(?:(?:what|which|who|how|why|where|when)(?:'s|'re)?\b(?! (?:I|we|my|our)\b)"
    r"|(?:can|could|would|will|should|shall|do|does|did|is|are|am|was|were|have|has|may)(?:n't)?"
    r" (?:you|I|we|it|there|this|that|my|our|the|an?|they|he|she)\b|any\b)"
)
_COMMANDS = _pattern(
    rf"{_OPENERS}(?:tell|give|show|help|write|make|plan|find|suggest|recommend|explain|list|create"
    r"|draft|send|let|convert|check|fix|translate|summari[sz]e|describe|compare|remind|put|add|walk"
    r"|teach|generate|calculate|review|rewrite|look|pick|book|build|design|get|recap|update)\b"
)
# In the first person, but about the conversation and not the writer.
_SAYS_NOTHING = _pattern(
    rf"{_OPENERS}(?:I(?:'d| would)? (?:want|need|like|love) (?:you to|to (?:know|ask|understand))"
    r"|I(?:'m| am| was)? (?:just )?(?:wonder\w*|curious|not sure (?:what|how|if|which|why))"
    r"|I (?:have|had|'ve got) (?:an?|one|another) (?:\w+ )?question"
    r"|I(?:'ll| will| really)? (?:see|agree|understand|appreciate|mean|guess|know|try|do|hope"
    r"|like|love"
    r"|get|got|think so)(?: (?:it|that|this|so|you|your \w+|the help))?\W{0,6}$"
    r"|my (?:bad|mistake|pleasure))"
)
_SUPPOSES = _pattern(rf"{_OPENERS}(?:(?:what )?if|unless|suppose|imagine|hypothetically)\b")
_JEST = _pattern(r"\b(?:just kidding|jk|only joking|just joking|said no ?one)\b|(?<!\S)/s\b")
# People drop the "I" in a chat: "Just moved to Porto."
_NO_SUBJECT = _pattern(
    rf"{_OPENERS}(?:finally |recently |currently |still )?(?:(?:moved|switched|started|stopped|quit"
    r"|bought|sold|adopted|joined|finished|signed|booked|got(?! it)|been|went|gave up|broke|ditched"
    r"|dropped|migrated|upgraded|cancell?ed|can't (?:stand|eat|do|have)|allergic|living|working"
    r"|hate"
    r"|turns out|not a fan|never (?:been|liked|learn\w+))\b)"
)
# News of someone's people or project needs no "I": "The stand-up is at ten now."
_CHANGE = _pattern(
    r"\b(?:no longer|any ?more|these days|nowadays|from now|(?:is|are|'s|costs?|lives?|works?) now"
    r"|(?:is|are|'s|costs?|lives?|works?) [^,]{1,40} now(?=\W{0,6}$)|moved|switched|changed"
    r"|replaced|renamed"
    r"|rescheduled|postponed|pushed (?:back|to)|cancell?ed|went (?:up|down)|gone (?:up|down)"
    r"|retired"
    r"|resigned|took over|taken over|passed away|died|broke up|split up|has left|turned \d+)\b"
)
_GOES_ON = _pattern(rf"{_OPENERS}(?:he|she|they|his|her|their)\b")
# What a question or a request says of someone on the way: "a gift for my sister, who loves jazz".
_ON_THE_WAY = _pattern(
    r"\b(?:my|our) (?:[\w'-]+ ){0,3}[\w'-]+,? (?:who|whose|which)\b"
    r"|\b(?:my|our) (?:\d+|\w+)[- ]years?[- ]old\b|\bmy (?:[a-z'-]+ ){1,2}(?-i:[A-Z][a-z])"
    r"|\b(?:as|being|for) (?:someone|somebody|a person) (?:who|with)\b|^as an? \w+"
    r"|\b(?:with|given|despite|considering|because of) (?:my|our) \w+"
)
_HOW_TO_ANSWER = (
    r"(?:use|using|give|add|include|put|write|answer|reply|respond|speak|talk|call|address|refer"
    r"|say|start|end|begin|open|show|suggest|recommend|mention|ask|apologi[sz]\w+|explain|keep|be"
    r"|format|send|tell|cite|convert|assume|sugar-?coat|lecture|offer|provide|list|bring|remind"
    r"|stick|avoid|skip|spell|quote|sign|make|default|prefer|leave|state|round|treat|pad|hedge)"
)
_ANSWERS = (
    r"(?:answers?|repl(?:y|ies)|responses?|explanations?|bullets?(?: points?)?|emojis?|emoticons"
    r"|markdown|headings|headers|disclaimers?|preambles?|jargon|em[- ]dashes|exclamation \w+"
    r"|metric|imperial|celsius|fahrenheit|(?:british|american|uk|us) (?:english|spelling)"
    r"|24-hour|small talk|flattery|pleasantries|follow-up questions)"
)
_LASTING = (
    r"(?:from now on|from here on(?: out)?|going forward|in (?:the )?future|henceforth|by default"
    r"|as a rule|at all times|every time|ever again|in (?:all|every|any) (?:of )?(?:your |our "
    r"|future )*"
    r"(?:answers?|repl(?:y|ies)|responses?|chats?|conversations?))"
)
_INSTRUCTS = _pattern(
    rf"{_OPENERS}(?:(?:can|could|would|will) you (?:please )?|you (?:should|must) |I(?:'d| would)?"
    r" (?:want|need|like|prefer) (?:you to|that you|it if you) )?"
    rf"(?:(?:always|never(?: ever)?|(?:don't|do not) ever) {_HOW_TO_ANSWER}\b"
    rf"|{_LASTING}\W+(?:please |just |only |can you |could you |I(?:'d like| want) you to )*"
    rf"(?:{_HOW_TO_ANSWER}|no|don't|do not|never|always|stop"
    rf"|I(?:'d like| want| prefer)[\w ]* {_ANSWERS})\b"
    rf"|(?:{_HOW_TO_ANSWER}|no|don't|do not|stop)\b[^.?!]{{0,120}}\b{_LASTING}"
    rf"|(?:stop|quit) (?:using|adding|saying|calling|apologi[sz]ing|ending|starting|putting"
    r"|suggesting|recommending)\b(?!.*\b(?:and|just|now)\b)"
    rf"|(?:don't|do not) (?:call me|address me|[\w ]{{1,40}} with me\W{{0,6}}$)|no more {_ANSWERS}"
    rf"|no {_ANSWERS}[\w ,]{{0,20}}\b(?:ever|with me)\b|keep (?:all )?(?:your )?"
    r"(?:answers|replies|responses)\b"
    r"|when(?:ever)? (?:I ask|you (?:give|write|answer|reply|show|suggest|explain))\b[^,]{0,80},"
    rf" (?:please |always |just |never |don't )*{_HOW_TO_ANSWER}\b"
    r"|I (?:\w+ )?(?:prefer|like|want|hate|dislike|can't stand|don't (?:like|want))"
    r"(?: [\w-]+,?){0,3}"
    r" (?:answers|replies|responses|explanations|bullet points|emojis|metric units"
    r"|imperial units)\b"
    r"|I (?:hate|don't like|can't stand) (?:it )?when you\b)"
)
_CALL_ME = _pattern(rf"{_OPENERS}(?:you can )?(?:call me|address me as) ")
_NOT_LASTING = _pattern(
    r"\b(?:this time|for now|for this one|today|tonight|in this (?:answer|reply|one|chat|thread))\b"
    r"|\bnever (?:say never|mind|give up|be the same)"
)


def find_statements(message: str, language: Language) -> list[tuple[int, int]]:
    """The ranges of a user's message that state something, in order and without overlap.

    Each is a sentence, or the clauses of one that make a remark on the way to a request. Standing
    instructions count. Questions, quotations, code, pasted text and role play don't. Beyond
    English, only the language's own words for "I" and "my" are known.
    """
    return statements_in(own_words(message[:MOST_CHARACTERS]), language)


def statements_in(text: str, language: Language) -> list[tuple[int, int]]:
    """The same, given the message's `own_words`."""
    found: list[tuple[int, int]] = []
    for start, end in sentences(text):
        sentence = text[start:end]
        follows = bool(found) and not text[found[-1][1] : start].strip(" .!")
        if _JEST.search(sentence):
            found = found[:-1] if follows else found
        elif follows and _GOES_ON.match(sentence) and "?" not in sentence:
            # "My son is Kit. He can't eat eggs." means little in halves.
            is_short = end - found[-1][0] <= _LONGEST
            found.append((found.pop()[0] if is_short else start, end))
        else:
            found += [(start + a, start + b) for a, b in _remarks(sentence, language)]
    return [(start, end) for start, end in found if _has_substance(text[start:end])]


def only_tells(sentence: str) -> bool:
    """Whether it is neither a question, a request, a supposition nor a jest, in any part."""
    return not (
        sentence.endswith(("?", "？"))
        or _ASKS.match(sentence)
        or _JEST.search(sentence)
        or any(
            pattern.match(sentence, start)
            for start, _ in _clauses(sentence)
            for pattern in (_COMMANDS, _SAYS_NOTHING, _SUPPOSES)
        )
    )


def instruction_start(sentence: str) -> int | None:
    """Where a sentence starts to say how the assistant should always answer, if it does."""
    if _NOT_LASTING.search(sentence):
        return None
    for start, _ in _clauses(sentence):
        if _INSTRUCTS.match(sentence, start):
            return start
    return None


def _remarks(sentence: str, language: Language) -> Iterator[tuple[int, int]]:
    if instruction_start(sentence) is not None or _CALL_ME.match(sentence):
        yield 0, len(sentence)
        return
    clauses = _clauses(sentence)
    is_question = sentence.endswith(("?", "？"))
    # The start of the remark that is being read, and of the clauses that may lead up to one.
    begun: int | None = None
    lead: int | None = 0
    last_end, aside_end, has_asked = 0, 0, False
    for start, end in clauses:
        if start < aside_end:
            last_end = end
            continue
        clause = sentence[start:end]
        asks = bool(_ASKS.match(clause) and is_question)
        # A question need not open like one, but it has to be somewhere.
        asks = asks or (is_question and not has_asked and end == clauses[-1][1])
        has_asked = has_asked or asks
        is_request = asks or any(p.match(clause) for p in (_COMMANDS, _SAYS_NOTHING, _SUPPOSES))
        states = not is_request and _states(clause, language, is_question)
        if begun is not None and (is_request or (states and end - begun > _LONGEST)):
            yield begun, last_end
            begun = None
        if is_request:
            lead, aside = None, _ON_THE_WAY.search(sentence, start, end + len(", whose "))
            if aside and aside.start() < end and not _SUPPOSES.match(clause):
                begun, aside_end = aside.span()
        elif begun is None and states:
            begun = lead if lead is not None and end - lead <= _LONGEST else start
        elif begun is None and lead is None:
            lead = start
        last_end = end
        if begun is not None:
            lead = None
    if begun is not None:
        yield begun, last_end


def _states(clause: str, language: Language, is_in_question: bool) -> bool:
    if _SELF.search(clause) or _AFFECTS_ME.search(clause) or _ON_THE_WAY.match(clause):
        return True
    if language.name != "english":
        return language.is_first_person(clause)
    return not is_in_question and bool(_NO_SUBJECT.match(clause) or _CHANGE.search(clause))


def _clauses(sentence: str) -> list[tuple[int, int]]:
    cuts = [0, *(at for cut in _CLAUSE_END.finditer(sentence) for at in cut.span()), len(sentence)]
    ranges = zip(cuts[::2], cuts[1::2], strict=True)
    return [(start, end) for start, end in ranges if sentence[start:end].strip(" .!?")]


def _has_substance(statement: str) -> bool:
    """More than a word or two, and mostly the writer's own."""
    is_words = len(statement.split()) > 2 or len(statement.encode()) > 8
    return is_words and statement.count(MASK) * 2 < len(statement)
