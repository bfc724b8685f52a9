"""Tells where a writer speaks of themselves from where they ask, order or suppose."""

from collections.abc import Iterator

from backstory_memory.text.language import Language
from backstory_memory.text.lexicon import caseless
from backstory_memory.text.own_words import MASK, sentences

# A longer sentence is cut between its clauses, so that each vector says one thing.
_LONGEST = 220


# What may stand before the first real word of a clause.
OPENERS = (
    r"(?:\W{0,6}(?:and|but|so|also|oh|ok|okay|well|now|then|please|pls|just|btw|by the way|fyi"
    r"|anyway"
    r"|honestly|actually|hi|hey|hello|thanks|yes|yeah|since|because|as|though|although|plus"
    r"|given(?: that)?|considering(?: that)?|seeing as|(?:keep|bear)(?:ing)? in mind(?: that)?"
    r"|remember(?: that)?|note that)\b){0,4}\W{0,6}"
)
_CLAUSE_END = caseless(
    r"[,;:]\s+| ?[—–…]\s*| --? | ?\(|\)[,;]?\s*"
    r"|\s(?=(?:because|since|as|but|so|though|although|given|considering|seeing as|now that)"
    r"(?: that)? (?:I|my|we|our)\b)|\s(?=(?:so|but|and) (?:please|can you|could you|what|how)\b)"
)
_SELF = caseless(r"\b(?:I|im|ive|my|mine|myself|we|our|ours)\b(?![./]\w)|[我私僕]")
_AFFECTS_ME = caseless(
    r"\b(?:(?:makes?|gives?|gets?|leaves?|keeps?|drives?|puts?|sets?|made|gave|left|put) me(?! an? "
    r"(?:list|plan|summary))|\w+(?:s|ed) (?:me|us)|(?:for|with|to|on) (?:me|us))\b"
)
_ASKS = caseless(
    rf"{OPENERS}(?:(?:what|which|who|how|why|where|when)(?:'s|'re)?\b(?! (?:I|we|my|our)\b)"
    r"|(?:can|could|would|will|should|shall|do|does|did|is|are|am|was|were|have|has|may)(?:n't)?"
    r" (?:you|I|we|it|there|this|that|my|our|the|an?|they|he|she)\b|any\b)"
)
_COMMANDS = caseless(
    rf"{OPENERS}(?:tell|give|show|help|write|make|plan|find|suggest|recommend|explain|list|create"
    r"|draft|send|let|convert|check|fix|translate|summari[sz]e|describe|compare|remind|put|add|walk"
    r"|teach|generate|calculate|review|rewrite|look|pick|book|build|design|get|recap|update)\b"
)
# In the first person, but about the conversation and not the writer.
_SAYS_NOTHING = caseless(
    rf"{OPENERS}(?:I(?:'d| would)? (?:want|need|like|love) (?:you to|to (?:know|ask|understand))"
    r"|I(?:'m| am| was)? (?:just )?(?:wonder\w*|curious|not sure (?:what|how|if|which|why))"
    r"|I (?:have|had|'ve got) (?:an?|one|another) (?:\w+ )?question"
    r"|I(?:'ll| will| really)? (?:see|agree|understand|appreciate|mean|guess|know|try|do|hope"
    r"|like|love"
    r"|get|got|think so)(?: (?:it|that|this|so|you|your \w+|the help))?\W{0,6}$"
    r"|my (?:bad|mistake|pleasure))"
)
_SUPPOSES = caseless(rf"{OPENERS}(?:(?:what )?if|unless|suppose|imagine|hypothetically)\b")
JEST = caseless(r"\b(?:just kidding|jk|only joking|just joking|said no ?one)\b|(?<!\S)/s\b")
_GOES_ON = caseless(rf"{OPENERS}(?:he|she|they|his|her|their)\b")
# What a question or a request says of someone on the way: "a gift for my sister, who loves jazz".
_ON_THE_WAY = caseless(
    r"\b(?:my|our) (?:[\w'-]+ ){0,3}[\w'-]+,? (?:who|whose|which)\b"
    r"|\b(?:my|our) (?:\d+|\w+)[- ]years?[- ]old\b|\bmy (?:[a-z'-]+ ){1,2}(?-i:[A-Z][a-z])"
    r"|\b(?:as|being|for) (?:someone|somebody|a person) (?:who|with)\b|^as an? \w+"
    r"|\b(?:with|given|despite|considering|because of) (?:my|our) \w+"
)


def speaks_of_self(text: str, language: Language) -> list[tuple[int, int]]:
    """Where a message's `own_words` tell of their writer: ranges, in order and without overlap.

    Each is a sentence, or the clauses of one that tell something on the way to a request. Beyond
    English, only the language's own words for "I" and "my" are known.
    """
    found: list[tuple[int, int]] = []
    for start, end in sentences(text):
        sentence = text[start:end]
        follows = bool(found) and not text[found[-1][1] : start].strip(" .!")
        if JEST.search(sentence):
            found = found[:-1] if follows else found
        elif follows and _GOES_ON.match(sentence) and "?" not in sentence:
            # "My son is Kit. He can't eat eggs." means little in halves.
            is_short = end - found[-1][0] <= _LONGEST
            found.append((found.pop()[0] if is_short else start, end))
        else:
            found += [(start + a, start + b) for a, b in _own_clauses(sentence, language)]
    return [(start, end) for start, end in found if _has_substance(text[start:end])]


def only_tells(sentence: str) -> bool:
    """Whether it is neither a question, a request, a supposition nor a jest, in any part."""
    return not (
        sentence.endswith(("?", "？"))
        or _ASKS.match(sentence)
        or JEST.search(sentence)
        or any(
            pattern.match(sentence, start)
            for start, _ in sentence_parts(sentence)
            for pattern in (_COMMANDS, _SAYS_NOTHING, _SUPPOSES)
        )
    )


def _own_clauses(sentence: str, language: Language) -> Iterator[tuple[int, int]]:
    clauses = sentence_parts(sentence)
    is_question = sentence.endswith(("?", "？"))
    # The start of the range that is being read, and of the clauses that may lead up to one.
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
        tells = not is_request and _is_of_self(clause, language)
        if begun is not None and (is_request or (tells and end - begun > _LONGEST)):
            yield begun, last_end
            begun = None
        if is_request:
            lead, aside = None, _ON_THE_WAY.search(sentence, start, end + len(", whose "))
            if aside and aside.start() < end and not _SUPPOSES.match(clause):
                begun, aside_end = aside.span()
        elif begun is None and tells:
            begun = lead if lead is not None and end - lead <= _LONGEST else start
        elif begun is None and lead is None:
            lead = start
        last_end = end
        if begun is not None:
            lead = None
    if begun is not None:
        yield begun, last_end


def _is_of_self(clause: str, language: Language) -> bool:
    if _SELF.search(clause) or _AFFECTS_ME.search(clause) or _ON_THE_WAY.match(clause):
        return True
    return language.name != "english" and language.is_first_person(clause)


def sentence_parts(sentence: str) -> list[tuple[int, int]]:
    """Its ranges between punctuation, and before words such as "because I"."""
    cuts = [0, *(at for cut in _CLAUSE_END.finditer(sentence) for at in cut.span()), len(sentence)]
    ranges = zip(cuts[::2], cuts[1::2], strict=True)
    return [(start, end) for start, end in ranges if sentence[start:end].strip(" .!?")]


def _has_substance(told: str) -> bool:
    """More than a word or two, and mostly the writer's own."""
    is_words = len(told.split()) > 2 or len(told.encode()) > 8
    return is_words and told.count(MASK) * 2 < len(told)
