"""One request's chain of llama.cpp samplers."""

import secrets
import weakref

import llama_cpp as llama

from backstory.v1.inference_pb2 import Sampling
from backstory_inference.llama.model import Model

_DEFAULTS = Sampling(temperature=0, top_k=40, top_p=0.95, min_p=0.05, repeat_penalty=1)
# Dividing by less would overflow the logits.
_LEAST_TEMPERATURE = 1e-3
# llama.cpp takes this seed, and no other, to mean "random".
_RANDOM_SEED = 2**32 - 1


class Sampler:
    def __init__(self, requested: Sampling, model: Model, max_tokens: int) -> None:
        self._model = model
        chosen = Sampling()
        chosen.MergeFrom(_DEFAULTS)
        chosen.MergeFrom(requested)
        links = []
        penalties = (chosen.repeat_penalty, chosen.frequency_penalty, chosen.presence_penalty)
        if penalties != (1, 0, 0):
            links.append(
                llama.llama_sampler_init_penalties(model.vocabulary.size, max_tokens, *penalties)
            )
        self._is_argmax = chosen.temperature < _LEAST_TEMPERATURE and not links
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

    def sample(self, row: int) -> int:
        if self._is_argmax:
            # The chain would first copy the whole vocabulary, which takes four times as long.
            return int(self._model.logits(row).argmax())
        return int(llama.llama_sampler_sample(self._chain, self._model.context, row))
