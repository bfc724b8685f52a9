"""The signals that the scorer weighs, for each candidate. docs/recall.md describes them."""

import numpy as np
import simsimd

from backstory_memory.retrieval.analysis import Trait, sign_bits
from backstory_memory.retrieval.arrays import Floats, Mask, Rows, spans
from backstory_memory.retrieval.candidates import Matches, cosines, windows
from backstory_memory.retrieval.index import NO_ROW, Index
from backstory_memory.retrieval.question import Question

Signals = dict[str, Floats | Mask]
_PLACES = ("_2_before", "_before", "", "_after", "_2_after")


def measure(index, question, matches, rows, thread_no) -> Signals:
    around = windows(index, rows)
    near, places = np.unique(around, return_inverse=True)
    places = places.reshape(around.shape)
    missing = around == NO_ROW
    s = {}

    def spread(name, v):
        w = np.where(missing, v.mean(), v[places])
        for p, x in zip(_PLACES, w):
            s[name + p] = x
        return w

    kw = matches.keywords[near]
    k = spread("keywords", kw / max(kw.max(), 1e-3))
    s["keywords_abs"] = matches.keywords[rows]
    m = spread("meaning", matches.meaning[near])
    which, prow, pw = matches.postings
    at = np.minimum(np.searchsorted(near, prow), len(near) - 1)
    ok = near[at] == prow
    T = np.zeros((len(near), len(question.terms)))
    T[at[ok], which[ok]] = 1
    Tw = T[places]
    sh = matches.term_shares
    s["coverage"] = Tw[2] @ sh
    s["cover3"] = Tw[1:3].max(0) @ sh
    s["cover5"] = Tw.max(0) @ sh
    s["cover_new"] = (Tw[2] * (1 - Tw[:2].max(0))) @ sh
    sessions, so = np.unique(index["session"][rows], return_inverse=True)
    ps = index["session"][prow]
    at = np.minimum(np.searchsorted(sessions, ps), len(sessions) - 1)
    ok = sessions[at] == ps
    C = np.bincount(at[ok] * len(sh) + which[ok], minlength=len(sessions) * len(sh)).reshape(
        len(sessions), len(sh)
    )
    s["session_cover"] = ((C / (C + 1.0)) @ sh)[so]
    s["entities"] = matches.entities[rows]
    if question.vector is not None and question.word_terms:
        imp = dict(zip(question.terms.tolist(), matches.term_importance.tolist()))
        usual = matches.term_importance.mean() if imp else 1
        ww = np.array([max(imp.get(t, usual) for t in terms) for terms in question.word_terms])
        ww /= ww.sum()
        counts = index["words"][near] * (near != NO_ROW)
        bits = index["word_bits"][spans(index["first_word"][near], counts)]
        L = np.zeros((len(near), len(ww)))
        if len(bits):
            import os

            if os.environ.get("ASYM"):
                d = (
                    -(question.word_vectors @ (np.unpackbits(bits, axis=1).astype("f") * 2 - 1).T)
                    / np.sqrt(384)
                    / 0.8
                )
                best = -np.minimum.reduceat(d, (np.cumsum(counts) - counts)[counts > 0], axis=1)
            else:
                d = np.asarray(
                    simsimd.cdist(
                        sign_bits(question.word_vectors),
                        bits,
                        "hamming",
                        dtype="bin8",
                        out_dtype="float32",
                    )
                )
                best = np.cos(
                    np.pi
                    / 384
                    * np.minimum.reduceat(d, (np.cumsum(counts) - counts)[counts > 0], axis=1)
                )
            L[counts > 0] = best.T
        l = spread("words", L @ ww)
        Lw = L[places]
        s["words2"] = Lw[1:3].max(0) @ ww
        s["words3"] = Lw[1:4].max(0) @ ww
        s["words5"] = Lw.max(0) @ ww
        s["words_sq"] = Lw[2] ** 2 @ ww
        s["words_flat"] = Lw[2].mean(1)
        s["words_min"] = Lw.max(0).min(1)
        S = np.zeros((len(sessions), len(ww)))
        np.maximum.at(S, so, Lw[2])
        s["session_words"] = (S @ ww)[so]
        Z = np.exp(8 * (L - L.max(0)))
        Z /= Z.sum(0)
        s["words_share"] = np.sqrt(Z[places[2]]) @ ww
        f = ww @ question.word_vectors
        f /= np.linalg.norm(f)
        V, sc = index["vector"][near], index["vector_scale"][near]
        spread("focus", cosines(V, sc, f))
        rough = l[2] + m[2] * 0.5 + 0.3 * s["words5"]
        e = np.exp(15 * (rough - rough.max()))
        e /= e.sum()
        X = V[places[2]] * sc[places[2]][:, None]
        Xc = X - X.mean(0)
        G = Xc @ (e @ Xc) - e * (Xc * Xc).sum(1)
        s["feedback"] = G
        s["hub"] = X @ X.mean(0)
        s["session_mass"] = np.sqrt(np.maximum(np.bincount(so, e)[so] - e, 0))
        _, mo = np.unique(index["seq"][rows], return_inverse=True)
        s["message_mass"] = np.sqrt(np.maximum(np.bincount(mo, e)[mo] - e, 0))
        tr = index["traits"][around] * ~missing
        s["answers_match"] = ((tr[1] & 1) > 0) * (l[1] - l[2].mean())
        s["question_match"] = ((tr[2] & 1) > 0) * (l[2] - l[2].mean())
        s["named_match"] = matches.named_speakers[index["speaker"][rows]] * (l[2] - l[2].mean())
        s["named_before"] = matches.named_speakers[index["speaker"][rows]] * (l[1] - l[2].mean())
        s["named_after"] = matches.named_speakers[index["speaker"][rows]] * (l[3] - l[2].mean())
    tr = index["traits"][around] * ~missing
    for t in Trait:
        s[t.name.lower()] = (tr[2] & t.value) > 0
    s["follows_question"] = (tr[1] & 1) > 0
    s["precedes_question"] = (tr[3] & 1) > 0
    s["when_time"] = s["time_word"] * question.asks_when
    s["has_period"] = index["periods"][rows, 0] > 0
    s["when_period"] = s["has_period"] * question.asks_when
    s["speaker"] = matches.named_speakers[index["speaker"][rows]]
    if question.periods:
        s["said_in"], s["speaks_of"] = index.in_periods(question.periods, rows)
        day = index["day"][rows]
        gap = np.min(
            [
                np.maximum(np.maximum(a - day, day - b), 0)
                for a, b in zip(question.periods[::2], question.periods[1::2])
            ],
            axis=0,
        )
        s["said_near"] = np.exp(-gap / 7)
    size = index["size"][rows]
    s["length"] = np.log(np.clip(size, 20, 220) / 220)
    s["long"] = np.log(np.clip(size, 220, 600) / 220)
    a = index["role"][rows] == 1
    s["assistant"] = a
    s["assistant_asked"] = a * question.asks_assistant
    s["later_part"] = index["part"][rows] > 0
    s["user_later_part"] = (index["part"][rows] > 0) * ~a
    s["opens"] = missing[1]
    s["second"] = missing[0] & ~missing[1]
    s["closes"] = missing[3]
    t = index["time"][rows]
    s["recency"] = np.exp2((t - t.max()) / 86400 / 30)
    return s
