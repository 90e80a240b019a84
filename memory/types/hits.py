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
    """The record's times or, for an exact mention, those of its words."""
    text: str
    """The record's text or, for an exact mention, the words around it."""

    @classmethod
    def of(cls, record: Record, score: float) -> "Hit":
        return cls(record, score, record.start, record.end, record.text)
