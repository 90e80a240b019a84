"""Converts what is read to the terms of today: a label's standard spelling, and the stream's present `rotate`."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any

from framelore.config.labels import VOC_SPELLINGS, all_spellings
from framelore.config.settings import Settings
from framelore.ingest.types.geometry import turned
from framelore.ingest.types.observations import Activity, Picture, Record, Sighting
from framelore.memory.store.filters import Where
from framelore.memory.store.schema import R
from framelore.memory.types.records import Entity


def converted(records: list[R], settings: Settings) -> list[R]:
    """They are all of one kind."""

    @cache
    def rotate_of(stream: str) -> int | None:
        # A `rotate` that was given for one replay holds, until the settings or something drawn say otherwise.
        own = settings.stream(stream)
        return own.rotate if "rotate" in own.model_fields_set or own.zones or own.lines else None

    def convert(record: Any) -> Any:
        is_detected = isinstance(record, Sighting) or (isinstance(record, Entity) and record.tracked)
        if is_detected and record.label in VOC_SPELLINGS:
            record = replace(record, label=VOC_SPELLINGS[record.label])
        rotate = None if isinstance(record, Entity) else rotate_of(record.stream)
        return record if rotate is None else turned(record, rotate)

    return list(map(convert, records)) if records and isinstance(records[0], Sighting | Activity | Entity) else records


def stamped(records: Iterable[Record], settings: Settings) -> list[Record]:
    """A new picture notes which way up it is, since it can't be turned when it is read."""
    return [
        replace(one, rotate=settings.stream(one.stream).rotate) if type(one) is Picture and one.rotate is None else one
        for one in records
    ]


def as_stored(where: Where) -> Where:
    return {field: all_spellings(values) if field == "label" else values for field, values in where.items()}
