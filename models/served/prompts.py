"""Makes a prompt fit an endpoint, and reads its reply."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from math import inf
from operator import getitem
from typing import Any

import numpy as np
import PIL.Image
from pydantic import ValidationError
from pydantic_core import from_json

from framelore.config.errors import describe_invalid
from framelore.config.safe_json import parse_json
from framelore.models.chat import Completion, Limits, NoReply, Prompt, ReplyT, count_tokens
from framelore.models.skills import Image

USABLE_CONTEXT = 0.85
"""Tokens are only estimated, and the chat template adds its own."""
MIN_KEPT = 0.5
"""A prompt that must lose more of its text than this no longer asks the same thing."""
PICTURE_LEFT_OUT = "[picture left out]"
TEXT_LEFT_OUT = "\n[text left out]\n"


def ordered_schema(reply: type[ReplyT]) -> dict[str, Any]:
    """Each field before a required one is required too, since llama.cpp moves the optional ones to the end."""
    schema = reply.model_json_schema()
    for part in (schema, *schema.get("$defs", {}).values()):
        if required := part.get("required"):
            fields = list(part["properties"])
            part["required"] = fields[: max(map(fields.index, required)) + 1]
    return schema


def flat_schema(reply: type[ReplyT]) -> dict[str, Any]:
    """What a server enforces, in terms that llama.cpp and xgrammar read alike.

    Each definition is inlined, since llama.cpp takes any value for a `$ref`. No reply's type holds itself.
    Strings have no length, since xgrammar would forbid their escapes; `read_reply` holds them to it.
    """
    schema = ordered_schema(reply)
    definitions = schema.pop("$defs", {})

    def expand(part: Any) -> Any:
        if isinstance(part, list):
            return [expand(item) for item in part]
        if not isinstance(part, dict):
            return part
        named = definitions[part["$ref"].rpartition("/")[2]] if "$ref" in part else {}
        whole = named | part
        left_out = ("$ref", "minLength", "maxLength") if whole.get("type") == "string" else ("$ref",)
        return {key: expand(value) for key, value in whole.items() if key not in left_out}

    return expand(schema)


def state_schema(prompt: Prompt, schema: dict[str, Any]) -> Prompt:
    """A server that enforces a schema does not show it to the model, and some ignore it."""
    stated = json.dumps(_without_titles(schema), separators=(",", ":"), ensure_ascii=False)
    return replace(prompt, instructions=f"{prompt.instructions}\n\nReply with one JSON object in this schema: {stated}")


def _without_titles(schema: Any) -> Any:
    """They only repeat the fields' names."""
    if not isinstance(schema, dict):
        return schema
    return {key: _without_titles(value) for key, value in schema.items() if key != "title" or isinstance(value, dict)}


def prompt_tokens(prompt: Prompt, limits: Limits) -> int:
    parts = (prompt.instructions, *prompt.material)
    return sum(count_tokens(part) if isinstance(part, str) else limits.image_tokens for part in parts)


def fit(prompt: Prompt, limits: Limits) -> Prompt:
    """Subsample the images evenly and cut the middle of the longest texts, marking each place, or raise NoReply."""
    room = int(limits.context_tokens * USABLE_CONTEXT) - count_tokens(prompt.instructions) - prompt.max_tokens
    pictures = [index for index, part in enumerate(prompt.material) if not isinstance(part, str)]
    text_tokens = sum(count_tokens(part) for part in prompt.material if isinstance(part, str))
    if len(pictures) <= limits.images and text_tokens + len(pictures) * limits.image_tokens <= room:
        return prompt
    if pictures and not limits.images:
        raise NoReply("the prompt has pictures, and images is 0")

    marks = len(pictures) * count_tokens(PICTURE_LEFT_OUT)
    # Where both are over, pictures and text share the room.
    affordable = max(room - marks - text_tokens, room // 2) // limits.image_tokens
    count = min(len(pictures), limits.images, max(1, affordable))
    kept = {pictures[int((turn + 0.5) * len(pictures) / count)] for turn in range(count)}
    text_room = room - count * limits.image_tokens - marks
    if text_room < text_tokens * MIN_KEPT:
        raise NoReply(f"the prompt does not fit context_tokens ({limits.context_tokens})")
    cap = _fair_cap([count_tokens(part) for part in prompt.material if isinstance(part, str)], text_room)
    material = (
        _shorten(part, cap) if isinstance(part, str) else part if index in kept else PICTURE_LEFT_OUT
        for index, part in enumerate(prompt.material)
    )
    return replace(prompt, material=tuple(material))


def _fair_cap(sizes: Sequence[int], room: int) -> int:
    """The largest size to which all can be cut so that they fit. Short ones, such as the question, stay whole."""
    for done, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - done)
        if size > share:
            return share
        room -= size
    return max(sizes, default=0)


def _shorten(text: str, tokens: int) -> str:
    if count_tokens(text) <= tokens:
        return text
    encoded = text.encode()
    half = max(0, len(encoded) * (tokens - count_tokens(TEXT_LEFT_OUT) - 1) // count_tokens(text) // 2)
    ends = (encoded[:half], encoded[len(encoded) - half :])
    return TEXT_LEFT_OUT.join(end.decode(errors="ignore") for end in ends)


def shrink_images(prompt: Prompt, side: int) -> Prompt:
    def shrink(image: Image) -> Image:
        picture = PIL.Image.fromarray(image)
        picture.thumbnail((side, side))
        return np.asarray(picture)

    return replace(prompt, material=tuple(part if isinstance(part, str) else shrink(part) for part in prompt.material))


def read_reply(completion: Completion, schema: type[ReplyT]) -> ReplyT:
    if completion.fault:
        raise NoReply(completion.fault)
    if completion.cut_off:
        return _read_overlong(completion.text, schema)
    # A model that is not held to the schema may emit its reasoning first, or put a code fence around the object.
    text = completion.text if completion.text.startswith("{") else completion.text.rpartition("</think>")[2]
    if "{" not in text:
        raise NoReply("the reply is not JSON" if text.strip() else "the reply is empty")
    text = text[text.index("{") : text.rfind("}") + 1]
    try:
        return _validate(parse_json(text), schema)
    except ValidationError as error:
        raise NoReply(f"the reply does not fit its schema ({describe_invalid(error)})") from None
    except ValueError as error:
        raise NoReply(f"the reply is not JSON ({error})") from None


def _read_overlong(text: str, schema: type[ReplyT]) -> ReplyT:
    """A reply that was cut off lacks nothing if it ran on in its last field, beyond what is kept of that."""
    name, field = [*schema.model_json_schema()["properties"].items()][-1]
    with suppress(ValueError):
        fields = from_json(text, allow_partial="trailing-strings")
        last = fields.get(name) if isinstance(fields, dict) else None
        if isinstance(last, str) and len(last) > field.get("maxLength", inf):
            return _validate(fields, schema)
    raise NoReply("the reply was cut off at its token limit")


def _validate(fields: Any, schema: type[ReplyT]) -> ReplyT:
    """A string that is over its length is cut after a word, and marked, where the server would have closed it."""
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        for fault in error.errors():
            if fault["type"] != "string_too_long":
                raise
            *path, name = fault["loc"]
            kept = fault["input"][: fault["ctx"]["max_length"]]
            reduce(getitem, path, fields)[name] = (kept.rpartition(" ")[0] or kept[:-1]) + "…"
    return schema.model_validate(fields)
