"""Stand-ins for models, so that a test of logic says what each one returns."""

import re
import zlib

import numpy as np

from framelore.models.chat import Limits
from framelore.models.client import Models, ModelUnavailable
from framelore.models.skills import Reply

DIMENSIONS = 64


def word_vectors(texts, dimensions=DIMENSIONS):
    """Texts that share words lie close together."""
    vectors = np.full((len(texts), dimensions), 1e-3, np.float32)
    for row, text in zip(vectors, texts, strict=True):
        for word in re.findall(r"\w+", text.lower()):
            row[zlib.crc32(word.encode()) % dimensions] += 1
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def no_voices(clips):
    raise ModelUnavailable("models.voices: none is scripted.")


DEFAULTS = {"embed_sentences": word_vectors, "embed_voices": no_voices, "reason": lambda *_: Reply("", 0.0)}


class ScriptedWorkers:
    """Runs each call through the function named for its method of Models, and the rest through `otherwise`."""

    def __init__(self, otherwise=None, **functions):
        self.functions = functions if otherwise else {**DEFAULTS, **functions}
        self.otherwise = otherwise
        self.calls = []

    async def run(self, call):
        self.calls.append(call)
        name = "embed_appearance" if call.skill == "appearance" else call.method
        if name not in self.functions and self.otherwise:
            return await self.otherwise.run(call)
        # What a scripted detector finds does not depend on the size at which it looks.
        return self.functions[name](*call.arguments[: 1 if name == "detect" else None])


def scripted_models(otherwise=None, **functions):
    return Models(ScriptedWorkers(otherwise, **functions))


class ScriptedServed:
    """Answers with `reply(role, prompt, schema)`: a dict, or None for an outage. With no `reply`, nothing is served."""

    def __init__(self, reply=None, context_tokens=32_000, images=32):
        self.reply = reply
        self._limits = Limits(context_tokens, images)
        self.prompts = []

    def limits(self, role, streams):
        return self._limits if self.reply else None

    async def ask(self, role, prompt, schema, streams, usage):
        if not self.reply:
            return None
        self.prompts.append(prompt)
        reply = self.reply(role, prompt, schema)
        if reply is None:
            usage.degraded.append(f"{role}: the server is away")
            return None
        return schema.model_validate(reply)
