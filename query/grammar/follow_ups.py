"""What a question takes over from the one before it."""

from framelore.query.grammar.subjects import DETAILS, PLACE, Meaning, Unread, Vetoed, copy_fields, of_kind
from framelore.query.grammar.terminals import Names
from framelore.query.types.context import LAPSED, Exchange
from framelore.query.types.query import Query, Subject

MAX_PINNED = 11
"""An answer cites at most one more, and then there may be others that it does not."""
KIND = {"noun", "labels", "narrower", "role", "visits", "untold"}
WAY = ("line", "direction", "came_from", "went_to")
PREDICATE = {
    "about", "subjects", "either", "negated", "event", "longer_than", "shorter_than", "change", "thing", "phrases",
    "verbatim", "state", "anchor", "weekdays", "ignore",
}  # fmt: skip
"""What stays when something else is asked of it, as by "when?"."""
LEANS_ON_LAPSED = "That follows on from an answer that I no longer hold. Ask it in full, naming whom or what you mean."


class Antecedent:
    """The exchange before, if there is one, and how far a reading has leant on it."""

    def __init__(self, earlier: Exchange | None, names: Names) -> None:
        self._names = names
        self.query = (earlier and earlier.query) or Query()
        self._streams = list(earlier.window.streams) if earlier else []
        self._cited = [one for one in earlier.citations if one.sighting] if earlier else []
        self._is_used = self._is_pinned = False
        self._is_lapsed = earlier is LAPSED

    def _require(self) -> None:
        if self._is_lapsed:
            raise Vetoed(LEANS_ON_LAPSED)

    def subject(self, ref: str) -> Subject:
        """Whom a pronoun means: the very individuals of the answer. `ref` is person, thing, many or kind."""
        self._require()
        before, cited = self.query.subjects, self._cited
        if ref == "person":
            cited = [one for one in cited if one.label == "person"]
            before = [one for one in before if one.labels == ["person"]] or [of_kind("person", self._names)]
        elif not before or (before[1:] and not cited):
            raise Unread("I can't tell what that refers to. Name it.")
        self._is_used, subject = True, before[0].model_copy(deep=True)
        if ref == "kind":
            return Subject(**subject.model_dump(include=KIND))
        if ref != "many" and self.query.operation in ("when", "compare"):
            cited = cited[:1]
        if 0 < len(cited) <= MAX_PINNED:
            labels = sorted({str(one.label) for one in cited})
            if subject.narrower or not self._names.labels.issuperset(labels):
                subject = Subject(noun=subject.noun, labels=subject.labels)
            else:
                subject = Subject(noun=subject.noun if labels[1:] else labels[0], labels=labels, name=subject.name)
            subject.individuals = list(dict.fromkeys(str(one.individual) for one in cited))
            subject.sightings = list(dict.fromkeys(str(one.sighting) for one in cited))
            self._streams, self._is_pinned = list(dict.fromkeys(one.stream for one in cited)), True
        subject.definite, subject.single = True, ref != "many" and not subject.ordinal
        return subject

    def thing(self) -> Subject:
        """What "it" is that may have been left or taken."""
        self._require()
        goods = [self.query.thing, *(one for one in self.query.subjects[:1] if one.noun in ("bag", "parcel"))]
        if not (thing := next(filter(None, goods), None)):
            raise Unread
        self._is_used = True
        return thing.model_copy(update={"definite": True}, deep=True)

    def taught_zone(self) -> str | None:
        self._require()
        self._is_used = True
        return self.query.state.zone if self.query.state else None

    def changed(self, own: Query, meaning: Meaning, asks_anew: bool, is_timed: bool) -> Query:
        """The query before, with what a fragment gives: a time, a stream, a place, a subject or what is asked."""
        self._require()
        before, is_placed = self.query, meaning.has("zone", "place", "near")
        is_recast = asks_anew or own.subjects or meaning.has(*DETAILS)
        if not (self._streams and (is_recast or is_timed or meaning.has("stream", "now"))):
            raise Unread
        if (is_recast and before.operation == "open") or (own.subjects and before.about != "tracks"):
            raise Unread
        self._is_used, query = True, before.model_copy(update={"now": before.now and not is_timed}, deep=True)
        if asks_anew:
            query = self._asked_anew(query, own)
        if own.subjects and meaning.flag("guess"):
            known, query.either, query.event = self.subject("many"), own.either, "present"
            for subject in own.subjects:
                copy_fields(known, subject, ("individuals", "sightings"))
        else:
            for subject in own.subjects:
                for fields in (PLACE, WAY):
                    if not any(getattr(subject, key) for key in fields) and not (is_placed and fields is PLACE):
                        copy_fields(before.subject, subject, fields)
        for subject in query.subjects if is_placed else ():
            copy_fields(Subject(), subject, PLACE)
        query.subjects = own.subjects or query.subjects
        if "stream" in meaning or self._is_pinned:
            query.streams = []
        return query

    def _asked_anew(self, before: Query, own: Query) -> Query:
        together = {"unit", "at_least"} if before.unit == "at_once" and own.operation == "when" else set()
        query = Query(operation=own.operation, unit=own.unit if before.about == "tracks" else None)
        copy_fields(before, query, PREDICATE | together)
        query.now = bool(before.state and before.now) and own.operation != "count"
        if own.event != "present":
            query.event = own.event
        if before.about == "tracks" and own.operation in ("describe", "duration") and not before.negated:
            query.subjects, query.event = [self.subject("many")], "present"
        if before.about == "change" and own.operation == "list":
            query.operation, query.attribute = "describe", "identity"
        return query

    def lend_streams(self, query: Query) -> None:
        # Appearance links nobody across cameras, so "not there" would be no "no".
        if any(one.sightings for one in query.subjects) and not set(query.streams) <= set(self._streams):
            raise Vetoed
        if self._is_used:
            query.streams = query.streams or self._streams

    def lend_times(self, query: Query) -> None:
        """But "how long did he stay" is about his whole visit, whatever time he was found by."""
        if self._is_used and not (self._is_pinned or query.since or query.until):
            copy_fields(self.query, query, ("since", "until", "moment"))
