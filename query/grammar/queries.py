"""A reading's slots become a Query, or Unread where no route would heed them all."""

import re

from framelore.query.grammar.clause import Clause, Occasion
from framelore.query.grammar.subjects import Meaning, Unread, Vetoed, add_details
from framelore.query.grammar.templates import Slots
from framelore.query.grammar.times.phrases import TimePhrase
from framelore.query.grammar.track_questions import read_tracks
from framelore.query.types.query import Anchor, Query, Subject

_TRACKED = "subjects event longer_than shorter_than ignore anchor weekdays now ever either"
HEEDED = {
    ("tracks", "exists"): f"{_TRACKED} negated unit at_least at_most throughout supposed_colours every same company",
    ("tracks", "count"): f"{_TRACKED} negated unit extreme",
    ("tracks", "when"): f"{_TRACKED} negated unit extreme at_least ago",
    ("tracks", "duration"): f"{_TRACKED} negated extreme ongoing",
    ("tracks", "describe"): f"{_TRACKED} attribute extreme",
    ("tracks", "list"): f"{_TRACKED} extreme group_by weekly unit",
    ("tracks", "compare"): f"{_TRACKED} order extreme",
    ("change", None): "subjects change thing negated now ever attribute occurrence",
    ("words", "describe"): "phrases verbatim attribute occurrence ever",
    ("speech", "list"): "occurrence extreme ever now",
    ("speech", "count"): "subjects unit ever now",
    ("words", None): "subjects phrases verbatim occurrence group_by weekly ever now",
    ("speech", None): "subjects negated occurrence ever now",
    ("state", None): "state now ever negated throughout occurrence extreme ago longer_than shorter_than weekdays",
    ("coverage", None): "negated now ever throughout",
    (None, "summarise"): "unusual events unseen ignore anchor",
}
"""What each route takes into account. With anything else in it, a question is open, and not an easier one."""
OWN_NAME = re.compile(r"(my|our) (name|brand|company|firm|business|product|client)s?", re.IGNORECASE)
ALWAYS = frozenset(("text", "operation", "about", "yes_no", "streams", "since", "until", "moment"))


def to_query(slots: Slots, times: TimePhrase, occasion: Occasion) -> Query:
    clause = Clause(slots, occasion)
    meaning, antecedent = clause.meaning, clause.antecedent
    if unnamed := [one for one in clause.query.phrases if OWN_NAME.fullmatch(one) and not clause.query.verbatim]:
        raise Vetoed(f"I don't know what “{unnamed[0]}” is called. Give its name.")
    if meaning.flag("follows"):
        is_timed = bool(times.since or times.until)
        clause.query = antecedent.changed(clause.query, meaning, "operation" in dict(slots), is_timed)
    query = clause.query
    if query.about == "state" and not query.state:
        clause.read_state()
    elif query.operation == "summarise":
        _read_summary(query, meaning)
    elif query.about is None and query.operation != "open":
        query.about = "tracks"
    _read_plain(query, meaning, times)
    _read_anchor(clause)
    _read_ignored(clause)
    if query.about == "tracks":
        read_tracks(clause)
    elif query.about == "change":
        _read_change(clause)
    clause.place_subjects()
    clause.read_speaker()
    query.negated ^= meaning.flag("not") != clause.denied
    query.yes_no = query.operation == "exists" or meaning.flag("asks")
    antecedent.lend_streams(query)
    if not meaning.has("now", "tense"):
        antecedent.lend_times(query)
    _read_tense(query, meaning, occasion)
    meaning.finish("loiters", "moves", "does", "free")
    heeded = HEEDED.get((query.about, query.operation)) or HEEDED.get((query.about, None), "")
    if query.operation != "open" and query.model_dump(exclude_defaults=True).keys() - ALWAYS - set(heeded.split()):
        raise Unread
    return query


def _read_plain(query: Query, meaning: Meaning, times: TimePhrase) -> None:
    """The slots that are fields as they stand. A fragment keeps those that it does not give."""
    for key in ("attribute", "extreme", "order", "ago", "ever", "throughout", "unusual", "weekly", "company"):
        setattr(query, key, meaning.take(key, getattr(query, key)))
    if query.extreme == "total" and query.operation != "duration":
        query.extreme = None
    query.group_by = meaning.take("group", query.group_by)
    query.occurrence = int(meaning.take("occurrence", query.occurrence or 0)) or None
    query.longer_than = times.longer_than or query.longer_than
    query.shorter_than = times.shorter_than or query.shorter_than
    query.weekdays = list(times.weekdays) or query.weekdays
    if times.since or times.until:
        query.since, query.until, query.moment = times.since, times.until, times.moment


def _read_summary(query: Query, meaning: Meaning) -> None:
    """What happened in a zone is a list of what was there."""
    if meaning.has("zone", "place", "near", "asks"):
        query.about, query.operation = "tracks", "exists" if "asks" in meaning else "list"
        meaning.add((("anything", True),))
    events, unseen = meaning.flag("events"), meaning.flag("unseen")
    if query.operation == "summarise":
        query.events, query.unseen = query.events or events or unseen, query.unseen or unseen
    meaning.flag("tense", "here")


def _read_anchor(clause: Clause) -> None:
    query, meaning = clause.query, clause.meaning
    if "anchor" not in meaning:
        return
    own = Meaning(meaning.take("anchor"))
    noun = tuple(("kind", one.noun) for one in query.subjects[:1] if one.noun and not one.narrower)
    subject = clause.subject(own.take("subject"), noun, main=False)
    add_details(subject, own, clause.names)
    query.anchor = Anchor(relation=meaning.take("relation"), subject=subject, event=own.take("event", "present"))
    own.finish("past", "perfect", "tense", "here", "moves")
    if not subject.labels:
        raise Unread
    if meaning.flag("next") and query.operation in ("list", "describe", "when"):
        query.occurrence = 1 if query.anchor.relation == "after" else -1


def _read_ignored(clause: Clause) -> None:
    for slots in Meaning(clause.meaning.take("ignore", ())).all("subject"):
        kind = clause.subject(slots, main=False)
        if kind != Subject(noun=kind.noun, labels=kind.labels, definite=kind.definite, single=kind.single):
            raise Unread
        clause.query.ignore += kind.labels


def _read_change(clause: Clause) -> None:
    query, meaning = clause.query, clause.meaning
    is_delivery = meaning.flag("delivered")
    if query.thing is None:
        query.thing = Subject()
    elif (query.thing.noun != "parcel" and is_delivery) or (not query.thing.noun and query.change == "there"):
        raise Unread
    if clause.denied or query.negated or any(subject.labels != ["person"] for subject in query.subjects):
        raise Unread
    if meaning.flag("gone") and "tense" in meaning and query.thing.noun:
        query.change, query.now, clause.denied = "there", True, True


def _read_tense(query: Query, meaning: Meaning, occasion: Occasion) -> None:
    """Whether the present instant is meant."""
    is_perfect, is_past = meaning.flag("perfect"), meaning.flag("past", "sofar")
    says_now, says_still, says_here, says_gone = (meaning.flag(key) for key in ("now", "still", "here", "gone"))
    is_present = meaning.flag("tense") and not (is_past or is_perfect)
    if meaning.flag("just"):
        # "Did a car pass just now" is about a stretch that nobody gives.
        if is_past or is_perfect:
            raise Unread
        says_now = True
    is_bare = not (is_present or is_past or is_perfect or "does" in meaning)
    if meaning.flag("all_day") and occasion.watching and not query.since:
        query.since = occasion.now.replace(hour=0, minute=0, second=0, microsecond=0)
    # "Was the till unattended" asks whether it ever was.
    query.ever |= meaning.flag("lapse") and query.operation == "exists" and (is_past or is_perfect)
    is_timed = query.since or query.until or query.anchor or query.ever or query.weekdays
    if query.state:
        query.throughout |= bool(is_perfect and query.since and not query.until and query.operation == "exists")
        asks_length = is_perfect and (query.longer_than or query.operation in ("duration", "when"))
        is_now = says_now or is_present or asks_length or (is_bare and query.operation in ("exists", "describe"))
        query.now |= bool(is_now and not (is_timed or query.state.change or query.ago or query.occurrence))
        return
    query.ongoing = query.about == "tracks" and query.operation == "duration" and (is_perfect or says_now)
    is_summed = query.extreme or query.group_by or query.same or query.unit in ("times", "sightings", "individuals")
    if is_timed or is_summed or query.throughout or query.operation not in ("exists", "count", "list", "describe"):
        return
    lasts = query.event in ("present", "move", "stop") and query.change in (None, "there") and not query.phrases
    is_ranked = any(subject.ordinal for subject in query.subjects) and query.operation != "exists"
    by_tense = occasion.watching and (is_present or (is_bare and says_here)) and lasts and not is_ranked
    query.now |= says_now or says_still or by_tense or (says_gone and not (is_past or "does" in meaning))
