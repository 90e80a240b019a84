"""Whether a model server holds to a schema, sees pictures, and has the context that the settings give it."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import BaseModel

from framelore.config.errors import FrameloreError
from framelore.config.served import EndpointSettings
from framelore.daemon.cli.doctor.finding import Finding
from framelore.models.chat import Chat, Completion, NoReply, Prompt
from framelore.models.served.prompts import USABLE_CONTEXT, flat_schema, read_reply, state_schema

REPLY_TOKENS = 256
MOST_TRIED_TOKENS = 32_000
"""More would cost a hosted server's user money for little."""
KEPT_SHARE = 0.8
"""A server that reports reading less of a prompt than this has cut it."""


class Seen(BaseModel):
    colour: Literal["blue", "green", "red", "none"]


async def check_server(key: str, settings: EndpointSettings, chat: Chat) -> AsyncIterator[Finding]:
    plain = Prompt("Answer briefly.", ("What colour is grass?",), REPLY_TOKENS)
    try:
        unprompted = await _ask(chat, plain)
        stated = await _ask(chat, state_schema(plain, Seen.model_json_schema()))
    except FrameloreError as error:
        yield Finding(key, "failed", f"{error} (see that the server runs, and has loaded its model)")
        return
    check = f"{key} schema"
    if _colour(unprompted):
        yield Finding(check, "ok", "It holds its replies to a JSON schema.")
    elif _colour(stated):
        yield Finding(check, "warning", "It follows a schema only when asked. Switch its structured output on.")
    else:
        advice = "Use a server with structured output, such as vLLM, and switch a model's thinking off through extra."
        yield Finding(
            check, "failed", f"Its replies don't fit a JSON schema, so embedded steps would stand in. {advice}"
        )
    if settings.images:
        yield await _check_images(f"{key} images", settings, chat, stated.prompt_tokens)
    yield await _check_context(f"{key} context", settings, chat)


async def _check_images(check: str, settings: EndpointSettings, chat: Chat, text_tokens: int | None) -> Finding:
    red = np.full((settings.image_side, settings.image_side, 3), (220, 20, 20), np.uint8)
    one = state_schema(Prompt("Answer briefly.", (red, "What colour is this?"), REPLY_TOKENS), Seen.model_json_schema())
    try:
        reply = await _ask(chat, one)
    except FrameloreError as error:
        advice = "Serve a vision model (llama.cpp needs --mmproj), or set images = 0 and leave caption out of roles."
        return Finding(check, "failed", f"It takes no picture: {error} {advice}")
    try:
        if settings.images > 1:
            await _ask(chat, replace(one, material=(red,) * (settings.images - 1) + one.material, max_tokens=1))
    except FrameloreError as error:
        advice = "Lower images, or raise the server's limit (vLLM: --limit-mm-per-prompt)."
        return Finding(check, "failed", f"It takes one picture, but not {settings.images}: {error} {advice}")
    if (
        reply.prompt_tokens
        and text_tokens
        and (cost := reply.prompt_tokens - text_tokens) > settings.image_tokens * 1.25
    ):
        return Finding(check, "warning", f"A picture takes {cost} tokens. Set image_tokens so, or lower image_side.")
    if _colour(reply) != "red":
        return Finding(check, "warning", "It did not name a red picture's colour. Check that the model has vision.")
    return Finding(check, "ok", f"It sees pictures, {settings.images} in a prompt.")


async def _check_context(check: str, settings: EndpointSettings, chat: Chat) -> Finding:
    tokens = min(int(settings.context_tokens * USABLE_CONTEXT), MOST_TRIED_TOKENS)
    advice = "Lower context_tokens, or raise the server's (vLLM: --max-model-len; Ollama: OLLAMA_CONTEXT_LENGTH)."
    try:
        # Every tokenizer has one token for this word.
        reply = await _ask(chat, Prompt("Answer briefly.", ("and " * tokens,), 1))
    except FrameloreError as error:
        return Finding(check, "failed", f"A prompt of {tokens} tokens failed: {error} {advice}")
    if reply.prompt_tokens is None:
        return Finding(check, "warning", f"It takes {tokens} tokens, but does not say that it read them. See its log.")
    if reply.prompt_tokens < KEPT_SHARE * tokens:
        return Finding(check, "failed", f"It silently cut {tokens} tokens to {reply.prompt_tokens}. {advice}")
    return Finding(check, "ok", f"It reads a prompt of {tokens} tokens whole.")


async def _ask(chat: Chat, prompt: Prompt) -> Completion:
    return await chat.complete(prompt, flat_schema(Seen), True)


def _colour(reply: Completion) -> str | None:
    try:
        return read_reply(reply, Seen).colour
    except NoReply:
        return None
