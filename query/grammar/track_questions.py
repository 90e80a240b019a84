"""The slots that only a question about tracked things has."""

from framelore.query.grammar.clause import Clause
from framelore.query.grammar.subjects import DETAILS, Meaning, Unread, of_kind
from framelore.query.types.query import Query, Subject


def read_tracks(clause: Clause) -> None:
    query, meaning = clause.query, clause.meaning
    if meaning.has("vacant", "occupied", "headcount"):
        meaning.add((("here", True),))
    query.subjects = query.subjects or [_unsaid_subject(clause)]
    clause.denied ^= meaning.flag("vacant") != meaning.flag("alone")
    meaning.flag("who", "headcount", "occupied", "noun_again")
    # "The customers jacket" has lost its apostrophe.
    query.subject.single |= meaning.flag("owns") and query.subject.definite and not query.subject.ordinal
    _read_event(query, meaning)
    _read_unit(query, meaning)
    _read_colours(query, meaning)
    _read_sameness(query, meaning)
    _read_order(query)
    _read_every(query, meaning)
    _check(query, meaning)


def _unsaid_subject(clause: Clause) -> Subject:
    query, meaning = clause.query, clause.meaning
    is_any = meaning.flag("anything") or meaning.has("vacant", "occupied") or query.group_by
    if is_any or (query.order and "who" not in meaning):
        return of_kind("anything", clause.names)
    if meaning.has("who", "headcount") or not clause.occasion.earlier:
        return of_kind("person", clause.names)
    if query.since or query.until:
        # "How many came today" is not about those of the answer before.
        return clause.antecedent.subject("kind")
    return clause.antecedent.subject("many").model_copy(update={"definite": query.operation != "count"})


def _read_event(query: Query, meaning: Meaning) -> None:
    if meaning.flag("parked"):
        if query.event not in ("present", "stop"):
            raise Unread
        query.event = "stop"
    if meaning.flag("again"):
        query.event = "return"
    if meaning.flag("between"):
        if len(query.subjects) != 2:
            raise Unread
        query.event = "leave"
    elif query.operation == "duration":
        # As in "how long is the table".
        is_size = query.event == "present" and "tense" in meaning and not meaning.has("perfect", "here", "does")
        if is_size or query.subjects[1:]:
            raise Unread


def _read_unit(query: Query, meaning: Meaning) -> None:
    if meaning.flag("together"):
        query.unit = "at_once"
    if meaning.flag("distinct") and not query.subject.visits:
        query.unit = "individuals"
    if query.operation == "count" and not query.unit:
        is_instant = query.moment and query.event == "present"
        query.unit = "sightings" if query.subject.visits else "at_once" if is_instant else None
    if query.group_by and query.operation in ("exists", "count"):
        query.operation = "list"


def _read_colours(query: Query, meaning: Meaning) -> None:
    """ "Was the car red" asks to have a colour checked, and "were any cars red" looks for one."""
    if meaning.flag("offers"):
        meaning.flag("colour", "offered")
    meaning.add(meaning.take("supposed", ()))
    subject, says_more = query.subject, meaning.has("here", "does", "perfect", "still", *DETAILS)
    if subject.single and query.operation == "exists" and query.event == "present" and not (says_more or subject.zone):
        # In "was the man in red", the colour is all that is asked.
        query.supposed_colours, subject.attributes = subject.attributes, []
    if query.operation == "exists" and (query.subject.definite or query.every) and "colour" in meaning:
        query.supposed_colours = [colour.lower() for colour in meaning.all("colour")]


def _read_sameness(query: Query, meaning: Meaning) -> None:
    if same := meaning.take("same"):
        query.same = [-1, -2] if same == "last" else [subject.ordinal or 0 for subject in query.subjects]
        if len(query.same) != 2 or not all(query.same):
            raise Unread
        query.subjects = [query.subject.model_copy(update={"ordinal": None, "definite": False})]


def _read_order(query: Query) -> None:
    """ "Who came first" and "when did someone last come" pick one, as "the first person" does."""
    subject, is_lone = query.subject, not query.subjects[1:]
    if query.order and is_lone and query.operation != "compare":
        query.occurrence, query.order = 1 if query.order == "first" else -1, None
    if query.occurrence and not subject.ordinal:
        subject.ordinal, subject.definite = query.occurrence, False
    elif query.occurrence not in (None, 1):
        raise Unread
    query.occurrence = None
    is_picked = subject.ordinal or query.extreme in ("longest", "shortest")
    if query.operation == "list" and is_picked and not query.group_by:
        query.operation, query.attribute = "describe", "identity"
    if query.order and is_lone and query.event == "present":
        query.event = "arrive"


def _read_every(query: Query, meaning: Meaning) -> None:
    if not query.every or query.supposed_colours:
        return
    if query.operation == "exists" and query.event == "leave":
        # "Has everyone left" asks whether they are gone now.
        meaning.add((("now", True),))
        query.subject.definite = True
    elif query.operation not in ("list", "count"):
        raise Unread
    query.every = False


def _check(query: Query, meaning: Meaning) -> None:
    """What the routes heed one by one, but not together."""
    subject = query.subject
    if query.operation == "count":
        # Only a colour or a return sets apart those that "not" leaves.
        is_set_apart = subject.attributes or "colour" in meaning or query.event == "return"
        if ("not" in meaning and not is_set_apart) or query.extreme not in (None, "most", "total"):
            raise Unread
    elif "not" in meaning and subject.noun and not subject.definite:
        # "Was anyone not in red" is not "was nobody in red".
        raise Unread
    if query.operation == "list" and query.extreme in ("most", "fewest", "average") and not query.group_by:
        raise Unread
    if not all(one.labels for one in query.subjects):
        raise Unread
