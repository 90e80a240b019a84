"""A studio's memory put to one method, with a served model that replies by script."""

import json
from datetime import UTC, datetime

from framelore.config.settings import Settings
from framelore.daemon.core.links import link_to
from framelore.memory.retention.deletion import delete_records, plan_deletion
from framelore.memory.retention.rebuild import rebuild_entities
from framelore.memory.retention.request import ForgetScope, order_for
from framelore.memory.types.window import Window
from framelore.query.types.context import Asking, Resources
from framelore.query.types.messages import Question
from tests.ingest.films import START
from tests.query.studio import STREAM
from tests.scripted import ScriptedServed


class Shown:
    """A prompt, as a model would read it."""

    def __init__(self, prompt, schema):
        self.schema = schema.__name__
        self.text = "\n".join(part for part in prompt.material if isinstance(part, str))
        rows = [json.loads(line) for line in self.text.splitlines()]
        self.heading = {key: value for row in rows if "id" not in row for key, value in row.items()}
        self.items = [row for row in rows if "id" in row]
        pictures = [pair for row in rows for pair in row.get("picture", {}).items()]
        self.frames = {seconds(label): int(number) for number, label in pictures if not label.startswith("crop")}
        """Ids by seconds into the recording."""


def seconds(offset):
    minutes, rest = offset.split()[0].split(":")
    return 60 * int(minutes) + float(rest)


async def asking_of(studio, question, limits=None, options=None, **replies):
    """Each reply is named for its schema, and is a dict or a function of what is shown. A missing one is an outage."""
    studio.shown = []

    def reply(role, prompt, schema):
        studio.shown.append(Shown(prompt, schema))
        given = replies.get(schema.__name__)
        return given(studio.shown[-1]) if callable(given) else given

    extents, served = await studio.store.extents(), ScriptedServed(reply, **(limits or {}))
    resources = Resources(Settings(), studio.store, studio.footage, studio.models, served, link_to)
    window = Window((STREAM,), START, extents[STREAM].end, extents[STREAM].end)
    return Asking(resources, window, extents, question=Question(question=question, options=options))


def prompts(studio, schema):
    return [one for one in studio.shown if one.schema == schema]


def verdict(*evidence, **fields):
    return {"seen": "", "answer": "A kite.", "confidence": 3, "evidence": list(evidence)} | fields


async def forget(studio, *offsets, **scope):
    store = studio.store
    scope |= {
        key: datetime.fromtimestamp(START + at, UTC) for key, at in zip(("since", "until"), offsets, strict=False)
    }
    order = await order_for(Settings(), store, studio.footage, ForgetScope(**scope), (), START + 9999)
    await delete_records(store, await plan_deletion(store, studio.footage, order))
    await rebuild_entities(store, order.by_stream())
    return order
