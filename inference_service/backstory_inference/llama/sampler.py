"""One request's chain of llama.cpp samplers."""

import secrets
import weakref
from typing import Any

import llama_cpp as llama

from backstory.v1.inference_pb2 import Sampling

_DEFAULTS = Sampling(temperature=0.7, top_k=40, top_p=0.95, min_p=0.05, repeat_penalty=1)
# Dividing by less would overflow the logits.
_LEAST_TEMPERATURE = 1e-3
# llama.cpp takes this seed, and no other, to mean "random".
_RANDOM_SEED = 2**32 - 1


class Sampler:
    def __init__(self, requested: Sampling, vocabulary_size: int, max_tokens: int) -> None:
        chosen = Sampling()
        chosen.MergeFrom(_DEFAULTS)
        chosen.MergeFrom(requested)
        links = []
        penalties = (chosen.repeat_penalty, chosen.frequency_penalty, chosen.presence_penalty)
        if penalties != (1, 0, 0):
            links.append(
                llama.llama_sampler_init_penalties(vocabulary_size, max_tokens, *penalties)
            )
        if chosen.temperature < _LEAST_TEMPERATURE:
            links.append(llama.llama_sampler_init_greedy())
        else:
            seed = chosen.seed if chosen.HasField("seed") else secrets.randbits(32)
            links += [
                llama.llama_sampler_init_top_k(chosen.top_k),
                llama.llama_sampler_init_top_p(chosen.top_p, 1),
                llama.llama_sampler_init_min_p(chosen.min_p, 1),
                llama.llama_sampler_init_temp(chosen.temperature),
                llama.llama_sampler_init_dist(seed % _RANDOM_SEED),
            ]
        self._chain = llama.llama_sampler_chain_init(llama.llama_sampler_chain_default_params())
        weakref.finalize(self, llama.llama_sampler_free, self._chain)
        for link in links:
            llama.llama_sampler_chain_add(self._chain, link)

    def sample(self, context: Any, row: int) -> int:
        return int(llama.llama_sampler_sample(self._chain, context, row))
