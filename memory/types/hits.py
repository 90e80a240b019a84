"""What a search finds."""

from dataclasses import dataclass

from framelore.ingest.types.observations import Record


@dataclass(frozen=True)
class Hit:
    record: Record
    score: float
    """Higher is better, within one search. For pictures it is a cosine."""
    start: float
    end: float
    """The record's times or, for a mention, those of its words."""
    text: str
    """The record's text or, for a mention, its whole sentences."""
    sentences: tuple[float, float] | None = None
    """When a spoken mention's sentences start and end."""
    heard: str = ""
    sounds_like: str = ""
    """The phrase that was sought, where the words that were `heard` only sound like it."""

    @classmethod
    def of(cls, record: Record, score: float) -> "Hit":
        return cls(record, score, record.start, record.end, record.text)
