"""SmolVLM on a CPU, without PyTorch. It caches recent images, so a second question about one is fast."""

import hashlib
from collections.abc import Sequence
from typing import cast

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from framelore.config.models import ModelSettings
from framelore.models.runtime.network import open_network
from framelore.models.runtime.preprocess import open_tokenizer, to_pixels
from framelore.models.runtime.spawn import decoder_threads
from framelore.models.skills import Image

Array = NDArray[np.float32]

YES_OR_NO = "{} Answer yes or no."
YES, NO = (" Yes", " yes", "Yes", "yes"), (" No", " no", "No", "no")
CACHED_IMAGES = 64
"""A quarter of a megabyte each."""
PREFIX_CACHE_BYTES = 64 << 20
"""The KV cache up to the end of a prompt's images: about 6 MB for each image."""
MAX_PROMPT_TOKENS = 1024


class SmolVlm:
    def __init__(self, settings: ModelSettings) -> None:
        self._encoder = open_network(settings, "vision", "smolvlm_eyes")
        decoding = settings.model_copy(update={"threads": decoder_threads(settings.threads)})
        self._language = open_network(decoding, "vision", "smolvlm_language")
        self._tokenizer = open_tokenizer(self._language.metadata)
        self._features: LRUCache[bytes, Array] = LRUCache(CACHED_IMAGES)
        self._prefixes: LRUCache[bytes, Array] = LRUCache(PREFIX_CACHE_BYTES, lambda cache: cache.nbytes)

    def describe(self, images: Sequence[Image], prompt: str, max_tokens: int) -> str:
        logits, cache = self._prefill(images, prompt)
        (end,) = self._special("<end_of_utterance>")
        reply: list[int] = []
        while len(reply) < max_tokens and (token := int(logits.argmax())) != end:
            reply.append(token)
            if len(reply) < max_tokens:
                logits, cache = self._forward(cache, [token])
        return self._tokenizer.decode(reply).strip()

    def chance_of_yes(self, image: Image, question: str) -> float:
        logits, _ = self._prefill([image], YES_OR_NO.format(question))
        weights = np.exp(logits.astype(np.float64) - logits.max())
        yes, no = (sum(weights[self._tokenize(word)[0]] for word in words) for words in (YES, NO))
        return float(yes / (yes + no))

    def _prefill(self, images: Sequence[Image], prompt: str) -> tuple[Array, Array]:
        """The model's chat template, in tokens, so that nothing in the prompt can pass for a special token."""
        asked = self._tokenize(prompt if len(images) else f" {prompt}")[:MAX_PROMPT_TOKENS]
        tokens = [*asked, *self._special("<end_of_utterance>"), *self._tokenize("\nAssistant:")]
        return self._forward(self._prefix(images), tokens)

    def _prefix(self, images: Sequence[Image]) -> Array:
        keys = [hashlib.sha256(repr(image.shape).encode() + image.tobytes()).digest() for image in images]
        if (cache := self._prefixes.get(b"".join(keys))) is not None:
            return cache
        features = [self._encode_image(key, image) for key, image in zip(keys, images, strict=True)]
        border, whole, patch = self._special("<fake_token_around_image>", "<global-img>", "<image>")
        tokens = [*self._special("<|im_start|>"), *self._tokenize("User:")]
        for rows in features:
            tokens += [border, whole, *[patch] * len(rows), border]
        _, cache = self._forward(np.zeros(self._language.metadata["empty_cache"], np.float32), tokens, features)
        if cache.nbytes <= PREFIX_CACHE_BYTES:
            self._prefixes[b"".join(keys)] = cache
        return cache

    def _encode_image(self, key: bytes, image: Image) -> Array:
        if key not in self._features:
            metadata = self._encoder.metadata
            (self._features[key],) = self._encoder(to_pixels(image, metadata["side"], metadata["side"], metadata))
        return self._features[key]

    def _forward(self, cache: Array, tokens: list[int], features: Sequence[Array] = ()) -> tuple[Array, Array]:
        """Return the logits of the next token, and the longer KV cache."""
        ids = np.array(tokens, np.int64)
        embeddings = np.zeros((len(ids), self._language.metadata["width"]), np.float32)
        if features:
            embeddings[ids == self._special("<image>")[0]] = np.concatenate(features)
        logits, added = self._language(ids, embeddings, cache)
        return logits, np.concatenate([cache, added], axis=3)

    def _tokenize(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def _special(self, *tokens: str) -> list[int]:
        return cast(list[int], [self._tokenizer.token_to_id(token) for token in tokens])
