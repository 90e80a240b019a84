"""SmolVLM on a CPU, without PyTorch. It remembers recent pictures, so a second question about one is quick."""

import hashlib
from collections.abc import Sequence
from typing import cast

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from framelore.config.models import ModelSettings
from framelore.models.runtime.network import open_network
from framelore.models.runtime.preprocess import open_tokenizer, to_pixels
from framelore.models.runtime.spawn import writer_threads
from framelore.models.skills import Image

Array = NDArray[np.float32]

YES_OR_NO = "{} Answer yes or no."
YES, NO = (" Yes", " yes", "Yes", "yes"), (" No", " no", "No", "no")
REMEMBERED_PICTURES = 64
"""A quarter of a megabyte each."""
REMEMBERED_OPENINGS_BYTES = 64 << 20
"""The attention cache up to the end of a prompt's pictures: about 6 MB for each picture."""
MAX_PROMPT_TOKENS = 1024


class SmolVlm:
    def __init__(self, settings: ModelSettings) -> None:
        self._eyes = open_network(settings, "vision", "smolvlm_eyes")
        writing = settings.model_copy(update={"threads": writer_threads(settings.threads)})
        self._language = open_network(writing, "vision", "smolvlm_language")
        self._tokenizer = open_tokenizer(self._language.facts)
        self._features: LRUCache[bytes, Array] = LRUCache(REMEMBERED_PICTURES)
        self._openings: LRUCache[bytes, Array] = LRUCache(REMEMBERED_OPENINGS_BYTES, lambda cache: cache.nbytes)

    def describe(self, images: Sequence[Image], prompt: str, max_tokens: int) -> str:
        logits, cache = self._ask(images, prompt)
        (end,) = self._control("<end_of_utterance>")
        reply: list[int] = []
        while len(reply) < max_tokens and (token := int(logits.argmax())) != end:
            reply.append(token)
            if len(reply) < max_tokens:
                logits, cache = self._continue(cache, [token])
        return self._tokenizer.decode(reply).strip()

    def chance_of_yes(self, image: Image, question: str) -> float:
        logits, _ = self._ask([image], YES_OR_NO.format(question))
        weights = np.exp(logits.astype(np.float64) - logits.max())
        yes, no = (sum(weights[self._words(word)[0]] for word in words) for words in (YES, NO))
        return float(yes / (yes + no))

    def _ask(self, images: Sequence[Image], prompt: str) -> tuple[Array, Array]:
        """The model's chat template, in tokens, so that nothing in the prompt can pass for a control token."""
        asked = self._words(prompt if len(images) else f" {prompt}")[:MAX_PROMPT_TOKENS]
        tokens = [*asked, *self._control("<end_of_utterance>"), *self._words("\nAssistant:")]
        return self._continue(self._opening(images), tokens)

    def _opening(self, images: Sequence[Image]) -> Array:
        keys = [hashlib.sha256(repr(image.shape).encode() + image.tobytes()).digest() for image in images]
        if (cache := self._openings.get(b"".join(keys))) is not None:
            return cache
        features = [self._see(key, image) for key, image in zip(keys, images, strict=True)]
        border, whole, patch = self._control("<fake_token_around_image>", "<global-img>", "<image>")
        tokens = [*self._control("<|im_start|>"), *self._words("User:")]
        for rows in features:
            tokens += [border, whole, *[patch] * len(rows), border]
        _, cache = self._continue(np.zeros(self._language.facts["empty_cache"], np.float32), tokens, features)
        if cache.nbytes <= REMEMBERED_OPENINGS_BYTES:
            self._openings[b"".join(keys)] = cache
        return cache

    def _see(self, key: bytes, image: Image) -> Array:
        if key not in self._features:
            facts = self._eyes.facts
            (self._features[key],) = self._eyes(to_pixels(image, facts["side"], facts["side"], facts))
        return self._features[key]

    def _continue(self, cache: Array, tokens: list[int], features: Sequence[Array] = ()) -> tuple[Array, Array]:
        """Return the logits of the next token, and the longer cache."""
        ids = np.array(tokens, np.int64)
        seen = np.zeros((len(ids), self._language.facts["width"]), np.float32)
        if features:
            seen[ids == self._control("<image>")[0]] = np.concatenate(features)
        logits, added = self._language(ids, seen, cache)
        return logits, np.concatenate([cache, added], axis=3)

    def _words(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def _control(self, *tokens: str) -> list[int]:
        return cast(list[int], [self._tokenizer.token_to_id(token) for token in tokens])
