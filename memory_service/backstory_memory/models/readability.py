"""Tells how much of a text an embedder can read, by testing it on each language.

An English model gives Chinese a vector too, but that vector is noise. No list of models could be
complete, and a server shows no vocabulary, so the test is of what the model does.
"""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class _Probe(NamedTuple):
    # Eight pairs of words that belong together, though they aren't spelled alike.
    pairs: str
    # The letters of its script or, for the Latin one, frequent words that tell it from English.
    marks: str


_SCRIPTS = {
    "chinese": _Probe(
        "大夫 医院,小狗 宠物,下雪 冬天,存钱 银行,老师 学校,面包 黄油,吉他 歌曲,飞机 护照",
        r"\u3400-\u9fff",
    ),
    "japanese": _Probe(
        "医者 クリニック,子犬 ペット,雨 傘,お金 銀行,先生 クラス,パン 小麦,ギター 歌,飛行機 空港",
        r"\u3041-\u30ff",
    ),
    "korean": _Probe(
        "의사 병원,강아지 애완동물,비 우산,돈 은행,선생님 학교,빵 버터,기타 노래,비행기 여권",
        r"\uac00-\ud7a3",
    ),
    "russian": _Probe(
        "врач больница,собака щенок,дождь зонт,деньги банк,учитель школа,хлеб масло,"
        "гитара песня,самолёт паспорт",
        r"\u0400-\u052f",
    ),
    "greek": _Probe(
        "γιατρός νοσοκομείο,σκύλος κουτάβι,βροχή ομπρέλα,χρήματα τράπεζα,δάσκαλος σχολείο,"
        "ψωμί βούτυρο,κιθάρα τραγούδι,αεροπλάνο διαβατήριο",
        r"\u0370-\u03ff",
    ),
    "arabic": _Probe(
        "طبيب مستشفى,كلب جرو,مطر مظلة,نقود بنك,معلم مدرسة,خبز زبدة,غيتار أغنية,طائرة سفر",
        r"\u0620-\u06ff",
    ),
    "hebrew": _Probe(
        "רופא מחלה,כלב חתול,גשם מטרייה,כסף בנק,מורה תלמיד,לחם גבינה,גיטרה שיר,מטוס דרכון",
        r"\u05d0-\u05ea",
    ),
    "hindi": _Probe(
        "डॉक्टर अस्पताल,कुत्ता पिल्ला,बारिश छाता,पैसा बैंक,शिक्षक स्कूल,रोटी मक्खन,गिटार गाना,विमान पासपोर्ट",
        r"\u0900-\u097f",
    ),
    # Thai also stands for the scripts that have no test: a model that reads Thai reads many.
    "thai": _Probe(
        "หมอ โรงพยาบาล,สุนัข แมว,ฝน ร่ม,เงิน ธนาคาร,ครู นักเรียน,ขนมปัง เนย,กีตาร์ เพลง,เครื่องบิน พาสปอร์ต",
        r"\u0530-\u058f\u0980-\u1cff",
    ),
}
_LATIN = {
    "english": _Probe(
        "doctor hospital,dog puppy,rain umbrella,money bank,teacher school,bread butter,"
        "guitar song,airplane passport",
        "the of and to is was are it i my you what did do does how for with that in on at who a",
    ),
    "spanish": _Probe(
        "médico hospital,perro cachorro,lluvia paraguas,dinero banco,maestro escuela,"
        "pan mantequilla,guitarra canción,avión pasaporte",
        "el la los las de del que en un una por para con es mi mis se y qué cuál dónde cuándo "
        "cómo quién cuánto tengo",
    ),
    "portuguese": _Probe(
        "médico hospital,cão gato,chuva nuvem,dinheiro banco,professor escola,pão manteiga,"
        "violão canção,avião passaporte",
        "de que um uma não é eu meu minha para com em da os qual onde quando quem",
    ),
    "french": _Probe(
        "médecin hôpital,chien chat,pluie nuage,argent banque,professeur école,pain beurre,"
        "guitare chanson,avion passeport",
        "le la les de des du que est et je un une mon ma mes pour dans pas où quel quelle quand",
    ),
    "italian": _Probe(
        "medico ospedale,cane cucciolo,pioggia ombrello,soldi banca,maestro scuola,pane burro,"
        "chitarra canzone,aereo passaporto",
        "il la di che è un una mio mia per con non sono ho dove quale quando cosa",
    ),
    "german": _Probe(
        "Arzt Krankenhaus,Hund Welpe,Regen Schirm,Geld Bank,Lehrer Schule,Brot Butter,"
        "Gitarre Lied,Flugzeug Reisepass",
        "der die das und ist ich nicht ein eine mein meine mit für wo wie wann wer habe",
    ),
}
_PROBES = _SCRIPTS | _LATIN
TEST_WORDS = [word for probe in _PROBES.values() for word in re.split("[ ,]", probe.pairs)]
_RUNS = {name: re.compile(f"[{probe.marks}]+") for name, probe in _SCRIPTS.items()}
_MARKERS = {name: frozenset(probe.marks.split()) for name, probe in _LATIN.items()}
_LATIN_WORD = re.compile(r"[a-z\u00df-\u024f\u1e00-\u1eff]+")
# One such word may be a name's, as in "La Paz".
_FEWEST_MARKERS = 2
# How much nearer the pairs are than other words, as cosines. Chance gives up to the first.
_NOISE, _CLEAR = 0.18, 0.3


class Readability:
    """What one embedder can read, as told by its vectors for `TEST_WORDS`."""

    def __init__(self, vectors: NDArray[np.float32]) -> None:
        tests = np.split(vectors, len(_PROBES))
        self._of_language = dict(zip(_PROBES, map(_grade, tests), strict=True))

    def of(self, text: str) -> float:
        """The share of a text that it can read, in tenths."""
        sizes = _languages_of(text)
        read = sum(self._of_language[name] * size for name, size in sizes.items())
        return round(read / sizes.total(), 1) if sizes else 1


def _grade(vectors: NDArray[np.float32]) -> float:
    # What the words share only says which language they are in.
    vectors = vectors - vectors.mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6
    cosines, is_pair = vectors[::2] @ vectors[1::2].T, np.eye(len(vectors) // 2, dtype=np.bool_)
    margin = cosines[is_pair].mean() - cosines[~is_pair].mean()
    return float(np.clip((margin - _NOISE) / (_CLEAR - _NOISE), 0, 1))


def _languages_of(text: str) -> Counter[str]:
    """The bytes of letters in each tested language, which follow what is said across scripts."""
    sizes = Counter[str]()
    if words := _LATIN_WORD.findall(text.lower()):
        found = {name: len(markers.intersection(words)) for name, markers in _MARKERS.items()}
        name = max(found, key=found.__getitem__)
        sizes[name if found[name] >= _FEWEST_MARKERS else "english"] = sum(map(len, words))
    if not text.isascii():
        for name, run in _RUNS.items():
            sizes[name] = len("".join(run.findall(text)).encode())
        if sizes["japanese"]:
            sizes["japanese"] += sizes.pop("chinese")
    return +sizes
