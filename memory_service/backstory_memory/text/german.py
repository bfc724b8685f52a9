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

_ARTICLES = """
    am ans beim das dem den der des die diese diesem diesen dieser dieses ein eine einem einen
    einer eines im ins kein keine keinem keinen keiner mein meine meinem meinen meiner meines dein
    deine deinem deinen deiner sein seine seinem seinen seiner ihre ihrem ihren ihrer unser unsere
    unserem unseren unserer vom zum zur
"""
_STOP_WORDS = """
    aber alle allem allen aller alles als also an auch auf aus bei bin bis bist da damit dann dass
    denn dich dir doch dort du durch er es etwas euch euer fur gegen gewesen hab habe haben hast
    hat hatte hatten hier ich ihm ihn ihnen ihr in ist ja kann kannst konnen konnte mal man mich
    mir mit muss nach nicht nichts noch nun nur ob oder ohne schon sehr seid sich sie sind so soll
    sollte uber um und uns unter von vor wann war waren warst warum was weil welche welchem welchen
    welcher welches wem wen wenn wer werde werden wie wieder will wir wird wo woher wohin wurde
    wurden zu zwischen
"""
_IRREGULAR = """
    arbeiten/gearbeitet/arbeitete bleiben/blieb/geblieben bringen/brachte/gebracht
    denken/dachte/gedacht empfehlen/empfahl/empfohlen essen/ass/gegessen fahren/fuhr/gefahren
    finden/fand/gefunden fliegen/flog/geflogen geben/gab/gegeben gehen/ging/gegangen
    gewinnen/gewann/gewonnen kaufen/kaufte/gekauft kommen/kam/gekommen laufen/lief/gelaufen
    lernen/lernte/gelernt lesen/las/gelesen machen/machte/gemacht nehmen/nahm/genommen
    sagen/sagte/gesagt schreiben/schrieb/geschrieben sehen/sah/gesehen spielen/spielte/gespielt
    sprechen/sprach/gesprochen treffen/traf/getroffen trinken/trank/getrunken
    verlieren/verlor/verloren wohnen/wohnte/gewohnt ziehen/zog/gezogen
"""
_OPENERS = """
    bitte danke eigentlich erzahl genau gern gerne gut guten hallo hi jetzt klar leider naturlich
    nein ok okay prima sag schreib super toll tschuss ubrigens vielen vielleicht zeig
"""
_TIME_WORDS = """
    abend april august dezember dienstag donnerstag februar freitag fruhling gestern herbst heute
    jahr jahre jahren januar juli juni kurzlich letzte letzten letztes mai marz mittwoch monat
    monate monaten montag morgen nachste nachsten nachstes neulich november oktober samstag seit
    september sommer sonntag tag tage tagen ubermorgen uhr vorgestern winter woche wochen wochenende
"""
_TALK_WORDS = """
    gesprochen besprochen geredet unterhalten gesagt erzahlt erwahnt gefragt diskutiert gesprach
    gesprache gesprachen unterhaltung zusammenfassung zusammenfassen fass fasse
"""
_RECAP_WORDS = """
    woruber worum woran ging gemacht passiert gearbeitet zusammen bitte kurz thema themen erinnere
    erinnerst sag zeig gib stehen geblieben nochmal
"""
_SMALL_TALK = (
    "hallo hi hey moin servus morgen tag abend nacht danke dank tschuss ok okay super prima"
)
_ORDINALS = "erst zweit dritt viert funft sechst siebt acht neunt zehnt elft zwolft"


def _declined(stems: str) -> str:
    endings = ("e", "em", "en", "er", "es")
    return " ".join(stem + ending for stem in stems.split() for ending in endings)


_DATE_WORDS = {
    **meaning(Kind.TENSE, " ".join(base_forms(_IRREGULAR)), -1),
    **meaning(Kind.TENSE, "war warst waren hatte hatten wurde wurden", -1),
    **meaning(Kind.TENSE, "werde wirst wird werden will wollen plane planen geplant", 1),
    **meaning(Kind.DAYS_AWAY, "heute heute_morgen"),
    **meaning(Kind.DAYS_AWAY, "gestern gestern_morgen letzte_nacht", -1),
    **meaning(Kind.DAYS_AWAY, "vorgestern", -2),
    **meaning(Kind.DAYS_AWAY, "morgen", 1),
    **meaning(Kind.DAYS_AWAY, "ubermorgen uebermorgen", 2),
    **meaning(Kind.DAYS_AWAY, "neulich", -14, -1),
    # The morning, not tomorrow.
    **meaning(Kind.OTHER, "guten_morgen am_morgen jeden_morgen den_morgen der_morgen"),
    **meaning(Kind.OTHER, "einem_morgen diesen_morgen nachsten_morgen fruhen_morgen"),
    **numbered(Kind.WEEKDAY, "montag dienstag mittwoch donnerstag freitag", 0),
    **numbered(Kind.WEEKDAY, "samstag/sonnabend sonntag", 5),
    **numbered(Kind.MONTH, "januar/janner/jan februar/feb marz/maerz april/apr mai juni juli"),
    **numbered(Kind.MONTH, "august/aug september/sep/sept oktober/okt november/nov", 8),
    **meaning(Kind.MONTH, "dezember dez", 12),
    **meaning(Kind.SEASON, "fruhling fruhjahr", 3),
    **meaning(Kind.SEASON, "sommer", 6),
    **meaning(Kind.SEASON, "herbst", 9),
    **meaning(Kind.SEASON, "winter", 12),
    **meaning(Kind.HOLIDAY, "neujahr", 1, 1),
    **meaning(Kind.HOLIDAY, "heiligabend", 12, 24),
    **meaning(Kind.HOLIDAY, "weihnachten", 12, 25),
    **meaning(Kind.HOLIDAY, "silvester", 12, 31),
    **meaning(Kind.UNIT, "minute minuten stunde stunden", 0),
    **meaning(Kind.UNIT, "tag tage tagen", 1),
    **meaning(Kind.UNIT, "woche wochen", 7),
    **meaning(Kind.UNIT, "monat monats monate monaten", 30),
    **meaning(Kind.UNIT, "jahr jahres jahre jahren", 365),
    **meaning(Kind.WEEKEND, "wochenende wochenenden", 7),
    **numbered(Kind.COUNT, "einem/einer zwei drei vier funf sechs sieben acht neun zehn elf zwolf"),
    **meaning(Kind.COUNT, "vierzehn", 14),
    **meaning(Kind.COUNT, "zwanzig", 20),
    **meaning(Kind.COUNT, "dreissig", 30),
    **meaning(Kind.COUNT, "paar ein_paar einigen wenigen mehreren", 2, 5),
    **numbered(Kind.ORDINAL, " ".join(f"{stem}e/{stem}en/{stem}es" for stem in _ORDINALS.split())),
    **meaning(Kind.CONVERSATION, "gesprach gesprache gesprachen sitzung sitzungen chat chats"),
    **meaning(Kind.CONVERSATION, "unterhaltung unterhaltungen"),
    **meaning(Kind.TIMES, "mal"),
    **meaning(Kind.SHIFT, _declined("vorletzt"), -2),
    **meaning(Kind.SHIFT, _declined("letzt vergangen vorig"), -1),
    **meaning(Kind.SHIFT, _declined("dies"), 0),
    **meaning(Kind.SHIFT, _declined("nachst naechst kommend"), 1),
    **meaning(Kind.SHIFT, _declined("ubernachst"), 2),
    **numbered(Kind.PART, "anfang mitte ende", 0),
    **meaning(Kind.AGO_BEFORE, "vor", -1),
    **meaning(Kind.BESIDE, "nach", 1),
    **meaning(Kind.IN, "in"),
    **meaning(Kind.IN, "im", -1),
    **meaning(Kind.IN, "seit", SINCE),
    **meaning(Kind.ON, "am an zu vom von ab ubers"),
    **meaning(Kind.THE, "dem zum"),
    **meaning(Kind.BETWEEN, "zwischen"),
    **meaning(Kind.AND, "und"),
    **meaning(Kind.UNTIL, "bis"),
}

GERMAN = Lexicon(
    stop_words=word_set(_ARTICLES + _STOP_WORDS),
    irregular=base_forms(_IRREGULAR),
    openers=word_set(_OPENERS),
    articles=word_set(_ARTICLES),
    first_person=word_set(f"ich mich mir wir uns mein unser {_declined('mein unser')}"),
    time_words=word_set(_TIME_WORDS),
    negations=word_set(f"nein nicht nichts nie niemals niemand ohne kein {_declined('kein')}"),
    asks_what_assistant_said=re.compile(
        r"(?:hast du|hattest du|du hast|du hattest)\b[^.?!]{0,80}"
        r"(?:gesagt|empfohlen|vorgeschlagen|geraten|erwahnt|erklart|geschrieben|genannt)"
        r"|du (?:sagtest|meintest)|war(?:en)? deine? (?:antwort|empfehlung|vorschlag|rat|tipp)"
    ),
    asks_when=re.compile(
        r"\b(?:wann|wie lange|wie viele (?:tage|wochen|monate|jahre)"
        r"|welche[mnrs]? (?:datum|tag|woche|monat|jahr)|wie ?viel uhr)\b"
    ),
    question_opening=re.compile(
        r"(?:was|wann|warum|wer|wen|wem|wie|wieso|wo|woher|wohin|welche[mnrs]?)\b"
        r"|(?:bist|hast|kannst|weisst|erinnerst) du\b"
    ),
    follow_up_opening=re.compile(
        r"(?:und|aber|oder|auch|dann|was ist mit|wie ist es mit|was noch|sonst noch|erzahl mehr)\b"
    ),
    back_references=word_set(
        "er ihn ihm sie es das dort dorthin davon dazu daruber dabei dafur damit damals"
    ),
    talk_words=word_set(_TALK_WORDS),
    recap_words=word_set(_RECAP_WORDS),
    ours=word_set(f"unser {_declined('unser')}"),
    not_ours=word_set(_declined("mein sein ihr")),
    small_talk=word_set(_SMALL_TALK),
    small_talk_padding=word_set("guten gute vielen schon sehr dir wie geht geht's es bis bald"),
    day_parts={
        **dict.fromkeys(("heute morgen", "gestern morgen", "vormittag"), (0, 12)),
        "nachmittag": (12, 18),
        "abend": (17, 24),
        "nacht": (17, 29),
    },
    date_words=_DATE_WORDS,
    past_tense=re.compile(r"(?:ab|an|auf|aus|ein|um)?ge[a-z]{3,}t"),
    dotted_ordinals=True,
)
