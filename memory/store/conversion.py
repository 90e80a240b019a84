"""Converts what is read to the terms of today: a label's standard spelling, and the stream's present `rotate`."""

from dataclasses import replace
from functools import cache
from typing import Any

from framelore.config.labels import VOC_SPELLINGS, all_spellings
from framelore.config.settings import Settings
from framelore.ingest.types.geometry import turned
from framelore.ingest.types.observations import Activity, Sighting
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


def as_stored(where: Where) -> Where:
    return {field: all_spellings(values) if field == "label" else values for field, values in where.items()}
