"""The API's replies, cut down to what fits in an assistant's context."""

import io
import json
from base64 import b64encode
from typing import Any

from mcp.types import CallToolResult, ImageContent, TextContent
from PIL import Image

Row = dict[str, Any]

MAX_RESULT_CHARACTERS = 30_000
"""About 10,000 tokens. Less takes more calls to read a list."""
MAX_TEXT_CHARACTERS = 1000
MAX_INNER_ITEMS = 20
"""Of a list within a result, such as an entity's sightings."""
MAX_IMAGE_SIDE = 1280
"""Pixels. Assistants scale a larger picture down anyway."""


def result(row: Row) -> CallToolResult:
    return _as_result(_fitted(_trimmed(row), MAX_RESULT_CHARACTERS))


def page_result(page: Row, cursor: int | None, about: Row | None = None) -> CallToolResult:
    """A page that is too long ends early, and its `next` leads to the rest. Without a cursor, the list has no pages."""
    about, count = _fitted(_trimmed(about or {}), MAX_RESULT_CHARACTERS // 4), len(page["items"])
    items: list[Row] = []

    def cut_at(end: int) -> Row:
        return {"items_in_all": count} if cursor is None else {"next": cursor + end}

    room = MAX_RESULT_CHARACTERS - len(_to_json({"items": [], **cut_at(count), **about}))
    for item in page["items"]:
        short = _fitted(_trimmed(item), MAX_RESULT_CHARACTERS // 2)
        room -= len(_to_json(short)) + 1
        if room < 0:
            return _as_result({"items": items, **cut_at(len(items)), **about})
        items.append(short)
    return _as_result({"items": items, "next": page["next"], **about})


def tool_result(reply: Row, cursor: int | None) -> CallToolResult:
    """The text comes first. Its `pictures` has the tiles of each image that follows."""
    about = {key: reply[key] for key in ("total", "summary", "gaps")}
    told = page_result(reply, cursor, about | {"pictures": [picture["tiles"] for picture in reply["pictures"]]})
    told.content += [ImageContent(type="image", data=one["jpeg"], mime_type="image/jpeg") for one in reply["pictures"]]
    return told


def image_result(jpeg: bytes, about: Row) -> CallToolResult:
    """It blocks."""
    picture = Image.open(io.BytesIO(jpeg))
    if max(picture.size) > MAX_IMAGE_SIDE:
        picture.thumbnail((MAX_IMAGE_SIDE, MAX_IMAGE_SIDE))
        picture.save(smaller := io.BytesIO(), "JPEG", quality=85)
        jpeg = smaller.getvalue()
    image = ImageContent(type="image", data=b64encode(jpeg).decode(), mime_type="image/jpeg")
    return CallToolResult(content=[image, *(result(about).content if about else [])])


def _trimmed(value: Any) -> Any:
    """Without what is empty. A list that is cut has its full length beside it."""
    if isinstance(value, str) and len(value) > MAX_TEXT_CHARACTERS:
        return value[: MAX_TEXT_CHARACTERS - 1] + "…"
    if isinstance(value, list):
        return [_trimmed(item) for item in value[:MAX_INNER_ITEMS]]
    if not isinstance(value, dict):
        return value
    cut = {key: len(one) for key, one in value.items() if isinstance(one, list) and len(one) > MAX_INNER_ITEMS}
    kept = {key: _trimmed(one) for key, one in value.items() if one not in (None, "", [], {})}
    return kept | {f"{key}_in_all": length for key, length in cut.items()}


def _fitted(row: Row, characters: int) -> Row:
    while len(_to_json(row)) > characters:
        largest = max(row, key=lambda key: len(_to_json(row[key])))
        if isinstance(value := row.pop(largest), list):
            row.setdefault(f"{largest}_in_all", len(value))
            row |= {largest: value[: len(value) // 2]} if len(value) > 1 else {}
    return row


def _as_result(row: Row) -> CallToolResult:
    return CallToolResult(content=[TextContent(type="text", text=_to_json(row))], structured_content=row)


def _to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
