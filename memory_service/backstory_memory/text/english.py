import re

from backstory_memory.text.lexicon import (
    SINCE,
    Kind,
    Lexicon,
    base_forms,
    meaning,
    numbered,
    word_set,
)

_STOP_WORDS = """
    a about above after again against all also am an and any are as at be because been before
    being below between both but by can cannot could did do does doing done down during each few
    for from further had has have having he her here hers herself him himself his how i if in into
    is it its itself just me might more most must my myself no nor not of off on once only or other
    our ours ourselves out over own same shall she should so some such than that the their theirs
    them themselves then there these they this those through to too under until up us very was we
    were what when where which while who whom whose why will with would you your yours yourself
    yourselves
"""
_IRREGULAR = """
    become/became begin/began/begun bite/bitten blow/blew/blown break/broke/broken bring/brought
    build/built burn/burnt buy/bought catch/caught choose/chose/chosen come/came deal/dealt dig/dug
    draw/drew/drawn dream/dreamt drink/drank/drunk drive/drove/driven eat/ate/eaten fall/fell/fallen
    feed/fed feel/felt fight/fought find/found fly/flew/flown forget/forgot/forgotten
    forgive/forgave/forgiven freeze/froze/frozen get/got/gotten give/gave/given go/went/gone/goes
    grow/grew/grown hang/hung hear/heard hide/hid/hidden hold/held keep/kept know/knew/known
    lead/led learn/learnt leave/left lend/lent lose/lost make/made mean/meant meet/met pay/paid
    ride/rode/ridden ring/rang run/ran say/said see/saw/seen seek/sought sell/sold send/sent
    shake/shook/shaken shoot/shot show/shown sing/sang/sung sit/sat sleep/slept speak/spoke/spoken
    spend/spent stand/stood steal/stole/stolen stick/stuck swim/swam/swum take/took/taken
    teach/taught tear/tore/torn tell/told think/thought throw/threw/thrown understand/understood
    wake/woke/woken wear/wore/worn win/won write/wrote/written
"""
_PLURALS = """
    child/children foot/feet knife/knives man/men mouse/mice person/people shelf/shelves
    tooth/teeth wife/wives woman/women
"""
_OPENERS = """
    absolutely actually add agreed ah although always amazing another anything anyway aw awesome
    besides bye call check cheers congrats congratulations consider cool create definitely describe
    even every everyone everything exactly explain finally find first funny get give glad go going
    good got gotta great guess haha hang happy have hello help hey hi hmm honestly hope however
    imagine instead keep last lately later let life like list look looking looks lol love luckily
    make many may maybe mention much need never next nice nope nothing now oh ok okay one people
    perhaps please plus pretty really recently remember right say second see seeing seems show
    since someone something sometimes sorry sounds speaking start still stay summarise summarize
    super sure take talk tell thank thanks things think though totally true try two unfortunately
    use using wanna want well whoa wish woah wow write yay yeah yep yes yet yup
"""
_TIME_WORDS = """
    afternoon ago april august autumn day days december earlier evening february friday january
    july june last lately monday month months morning next night november october recently saturday
    september since soon spring summer sunday thursday today tomorrow tonight tuesday wednesday
    week weekend weekends weeks winter year years yesterday
"""
_TALK_WORDS = """
    talk talked talking discuss discussed discussing discussion discussions chat chats chatted
    chatting conversation conversations speak spoke spoken say said saying mention mentioned told
    asked recap summarise summarize summary covered
"""
_RECAP_WORDS = """
    tell remind remember recall give show list go went gone get got come came bring brought catch
    ask cover happen happened happening going work worked working leave left stop stopped continue
    resume pick let know want need like kind kinds sort sorts type types thing things stuff topic
    topics subject subjects point points main key everything anything something else please quick
    quickly brief briefly short overview rundown review earlier far together exactly back way one
    session sessions
"""
_SMALL_TALK = """
    hi hello hey heya hiya howdy yo greetings morning afternoon evening night goodnight thanks thank
    thx ty cheers bye goodbye ok okay alright cool great nice perfect awesome lol haha wow
"""
_SMALL_TALK_PADDING = """
    a again all and are day doing for good got have help how how's it going later lot many much oh
    see so soon that's the there today tomorrow very you your
"""
_ORDINALS = """
    first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth
"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ROUND_NUMBERS = {
    word: (kind, 10 * tens, 10 * tens)
    for tens, name in enumerate(_TENS.split(), 2)
    for word, kind in ((name, Kind.COUNT), (f"{name[:-1]}ieth", Kind.ORDINAL))
}
_COMPOUND_ORDINALS = {
    f"{name}_{ordinal}": (Kind.ORDINAL, 10 * tens + ones, 10 * tens + ones)
    for tens, name in enumerate(_TENS.split(), 2)
    for ones, ordinal in enumerate(_ORDINALS.split()[:9], 1)
}
_DATE_WORDS = {
    **meaning(Kind.TENSE, " ".join(base_forms(_IRREGULAR)), -1),
    **meaning(Kind.TENSE, "did was were had didn't wasn't", -1),
    **meaning(Kind.TENSE, "will i'll we'll won't gonna going plan planning planned goes", 1),
    **meaning(Kind.TENSE, "scheduled booked due upcoming excited need", 1),
    **meaning(Kind.DAYS_AWAY, "today tonight this_morning this_afternoon this_evening"),
    **meaning(Kind.DAYS_AWAY, "yesterday last_night", -1),
    **meaning(Kind.DAYS_AWAY, "day_before_yesterday night_before_last", -2),
    **meaning(Kind.DAYS_AWAY, "tomorrow", 1),
    **meaning(Kind.DAYS_AWAY, "day_after_tomorrow", 2),
    **meaning(Kind.DAYS_AWAY, "the_other_day the_other_night", -7, -1),
    **numbered(Kind.WEEKDAY, "monday/mon tuesday/tue/tues wednesday/Wed thursday/thu/thurs", 0),
    **numbered(Kind.WEEKDAY, "friday/fri saturday/Sat sunday", 4),
    **numbered(Kind.MONTH, "january/jan february/feb March/Mar april/apr May june/jun july/jul"),
    **numbered(Kind.MONTH, "august/aug september/sep/sept october/oct november/nov", 8),
    **meaning(Kind.MONTH, "december dec", 12),
    **meaning(Kind.MONTH_OR_VERB, "march mar", 3),
    **meaning(Kind.MONTH_OR_VERB, "may", 5),
    **meaning(Kind.SEASON, "spring", 3),
    **meaning(Kind.SEASON, "summer", 6),
    **meaning(Kind.SEASON, "autumn fall", 9),
    **meaning(Kind.SEASON, "winter", 12),
    **meaning(Kind.HOLIDAY, "new_year's_day", 1, 1),
    **meaning(Kind.HOLIDAY, "valentine's_day", 2, 14),
    **meaning(Kind.HOLIDAY, "halloween", 10, 31),
    **meaning(Kind.HOLIDAY, "christmas_eve", 12, 24),
    **meaning(Kind.HOLIDAY, "christmas christmas_day", 12, 25),
    **meaning(Kind.HOLIDAY, "new_year's_eve", 12, 31),
    **meaning(Kind.UNIT, "minute minutes hour hours", 0),
    **meaning(Kind.UNIT, "day days night nights", 1),
    **meaning(Kind.UNIT, "week weeks", 7),
    **meaning(Kind.UNIT, "fortnight", 14),
    **meaning(Kind.UNIT, "month months", 30),
    **meaning(Kind.UNIT, "year years", 365),
    **meaning(Kind.WEEKEND, "weekend weekends", 7),
    **numbered(Kind.COUNT, "one/a/an two three four five six seven eight nine ten eleven twelve"),
    **numbered(Kind.COUNT, "thirteen fourteen fifteen sixteen seventeen eighteen nineteen", 13),
    **_ROUND_NUMBERS,
    **meaning(Kind.COUNT, "couple a_couple", 2, 3),
    **meaning(Kind.COUNT, "few a_few several some", 2, 5),
    **numbered(Kind.ORDINAL, _ORDINALS),
    **_COMPOUND_ORDINALS,
    **meaning(Kind.CONVERSATION, "session sessions conversation conversations chat chats"),
    **meaning(Kind.CONVERSATION, "discussion discussions talk talks"),
    **meaning(Kind.TIMES, "time times"),
    **meaning(Kind.SHIFT, "last previous this_past latest most_recent", -1),
    **meaning(Kind.SHIFT, "this", 0),
    **meaning(Kind.SHIFT, "next coming this_coming", 1),
    **meaning(Kind.PAST, "past", -1),
    **numbered(Kind.PART, "early/beginning/start mid/middle late/end", 0),
    **meaning(Kind.AGO, "ago back"),
    **meaning(Kind.BESIDE, "before", -1),
    **meaning(Kind.BESIDE, "after", 1),
    **meaning(Kind.IN, "in"),
    **meaning(Kind.IN, "during throughout", -1),
    **meaning(Kind.IN, "since", SINCE),
    **meaning(Kind.ON, "on by at for over from around"),
    **meaning(Kind.OF, "of"),
    **meaning(Kind.THE, "the"),
    **meaning(Kind.BETWEEN, "between"),
    **meaning(Kind.AND, "and"),
    **meaning(Kind.UNTIL, "to until till through"),
}

ENGLISH = Lexicon(
    stop_words=word_set(_STOP_WORDS),
    irregular=base_forms(_IRREGULAR + _PLURALS),
    openers=word_set(_OPENERS),
    first_person=word_set("i me my mine myself we us our ours ourselves"),
    time_words=word_set(_TIME_WORDS),
    negations=word_set("no not never none nor neither nothing nobody without cannot dont cant"),
    asks_what_assistant_said=re.compile(
        r"you(?:'ve| had| once| just| previously| earlier)?"
        r" (?:said|told|recommended|suggested|mentioned|advised|proposed|explained|gave|wrote"
        r"|listed|showed|provided|shared)\b"
        r"|did you (?:say|tell|recommend|suggest|mention|advise|propose|explain|give|write|list)\b"
        r"|your (?:earlier|previous|last) (?:advice|answer|recommendation|suggestion|idea)"
        r"|(?:was|were|of) your (?:advice|answer|recommendation|suggestion|idea)"
    ),
    settles=re.compile(
        r"\b(?:fixed|solved|resolved|(?:that|it|this) (?:work(?:s|ed)|helped|did it|was it)"
        r"|did the trick|(?:work|pass)(?:s|es|ing)? (?:now|again)|found (?:it|the \w+)|turn\w+ out"
        r"|(?:cause|culprit|problem|issue|fix) was|go(?:ing)? (?:with|for)|went with|decided"
        r"|settled on|let's (?:use|do|take))\b"
    ),
    picks=re.compile(
        r"(?:(?:ok|okay|yes|the|option|number|use|take|do) )*"
        r"(?:\d\d?|[a-e]|first|second|third|fourth|last|former|latter)(?: one| option)?(?: please)?"
    ),
    asks_for_list=re.compile(
        r"\b(?:how many(?! (?:hours|days|weeks|months|years))|list"
        r"|(?:all|every|each)(?: of)? (?:my|the)"
        r"|wh(?:at|ich)(?: \w+){0,2} (?:\w+[^\Wsui]s|people) (?:have|has|did|do|does|am|are))\b"
    ),
    asks_when=re.compile(
        r"when(?: (?:did|do|does|is|are|was|were|will|has|have|had|should|exactly)\b|'s|\?)"
        r"|when(?:(?<=know when)|(?<=remember when)|(?<=recall when)|(?<=tell me when))\b"
        r"|wh(?:at|ich) (?:date|day|week|month|year|time)\b"
        r"|how (?:long|many (?:days|weeks|months|years))\b"
    ),
    question_opening=re.compile(
        r"(?:what|when|where|which|who|why|how)(?:'s| (?:is|are|was|were|do|does|did|can|should"
        r"|would|will|has|have|many|much|long|about))\b"
        r"|(?:is|are|was|were|do|does|did|can|could|should|would|will|have|has)"
        r" (?:i|you|we|he|she|they|there)\b"
    ),
    follow_up_opening=re.compile(
        r"(?:and|but|or|also|then|what about|how about|what else|anything else|tell me more"
        r"|go on|same for|how so|how come|why not)\b"
    ),
    back_references=word_set(
        "it its that those these them they their he him his she her there one ones former latter"
    ),
    talk_words=word_set(_TALK_WORDS),
    recap_words=word_set(_RECAP_WORDS),
    ours=word_set("our"),
    not_ours=word_set("my his her their i he she they"),
    small_talk=word_set(_SMALL_TALK),
    small_talk_padding=word_set(_SMALL_TALK_PADDING),
    date_words=_DATE_WORDS,
    day_parts={"morning": (0, 12), "afternoon": (12, 18), "evening": (17, 24), "night": (17, 29)},
    past_tense=re.compile(r"[a-z]{2,}[^e]ed"),
    month_may_lead=True,
)
