"""What the grammar's tests read questions against, and a query in a line."""

from datetime import UTC, datetime

from framelore.query.grammar.clause import Occasion
from framelore.query.grammar.questions import read_question
from framelore.query.grammar.terminals import Names
from framelore.query.types.kinds import BAGS, MOVING
from framelore.query.types.query import Subject

NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)
"""A Wednesday."""
NAMES = Names(
    labels=frozenset((*MOVING, *BAGS, "chair", "bench", "dining table", "laptop", "tv", "cup", "cell phone")),
    streams=("door", "drive", "news"),
    zones=("porch",),
    lines={"threshold": ("in", "out")},
    entities={
        name: Subject(noun="person", labels=["person"], name=name, definite=True) for name in ("Courier", "person_a")
    },
    taught={"garage": {"drive": ("closed", "open")}},
    speakers={"Anna": ["entity.news.0.speaker-a"]},
)


def read(text, earlier=None, names=NAMES):
    return read_question(text, Occasion(names, NOON, True, earlier), None)


def _pairs(fields):
    return [
        key if value is True else f"{key}={'+'.join(map(str, value)) if isinstance(value, list) else value}"
        for key, value in fields.items()
    ]


def _subject(fields):
    fields = {key: value for key, value in fields.items() if key not in ("labels", "place_labels")}
    return ",".join([fields.pop("noun", "anything"), *_pairs(fields)])


def gist(query):
    """Its operation, its subjects, and all else that it holds. Of times, only that it has them."""
    if query.operation == "open":
        return "open" + f" language={query.language}" * (query.language != "en")
    fields = query.model_dump(exclude_defaults=True, exclude={"text", "yes_no", "operation"})
    subjects = [_subject(one) for one in fields.pop("subjects", [])]
    fields |= {key: True for key in ("since", "until") if key in fields}
    if fields.get("about") == "tracks":
        del fields["about"]
    if "thing" in fields:
        fields["thing"] = _subject(fields["thing"])
    if anchor := fields.get("anchor"):
        fields["anchor"] = f"{anchor['relation']}({_subject(anchor['subject'])} {anchor.get('event', 'present')})"
    if state := fields.get("state"):
        fields["state"] = f"{state['zone']}({'becomes ' * state.get('change', False)}{'+'.join(state['states'])})"
    return " ".join([query.operation, *subjects, *_pairs(fields)])
