"""A watch that the grammar can't read goes whole to a served model, or is refused with the nearest that works."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from framelore.config.errors import InputError
from framelore.models.skills import Parse
from framelore.query.grammar.clause import Clause, Occasion
from framelore.query.grammar.open.visibility import visibility_examples
from framelore.query.grammar.spelling import speller
from framelore.query.grammar.subjects import Unread
from framelore.query.grammar.templates import split, templates
from framelore.query.grammar.terminals import Names, matcher_of
from framelore.query.grammar.times.watches import take_times
from framelore.query.grammar.watches import WatchReader
from framelore.query.types.conditions import Condition
from framelore.query.types.query import Subject
from framelore.query.types.sentences import tell_list

EXAMPLES = (
    "Write what should be seen or said, such as “a person appears”, “a car stays for over 2 minutes” "
    "or “someone says evacuate”."
)
TEACH = "You can teach a zone its states from examples, and watch for one of them."
MAX_SHORTENED = 20
"""The words of the longest watch for which a nearest wording is sought."""
CONTENT = ("noun", "anyone", "parcels", "action", "depictable")
NEGATIONS = frozenset(("not", "n't", "no", "without", "never"))


def hand_over(reader: WatchReader, can_serve: bool, tell: Callable[[Condition], str]) -> Condition:
    """After the reader has failed. It blocks. Raises InputError."""
    text, names = reader.mended, reader.names
    reason = next(iter(reader.reasons), None) or _obstacle(text, names, reader.parse)
    if not reason and can_serve:
        return _for_a_model(text, names)
    reason = reason or (
        f"I can't check “{text[:80]}”. The built-in models tell things, their colours and what people wear or carry, "
        "but not reliably what is happening. A served model with the answer role can."
    )
    matcher = matcher_of(text, names)
    is_heard = any(matcher.at("says", at) or matcher.at("mentions", at) for at in range(len(split(text))))
    nearest = None if is_heard else _nearest(text.split(), reader)
    advice = f"The nearest wording that works is “{tell(nearest)}”." if nearest else f"{EXAMPLES} {TEACH}"
    raise InputError(f"{reason} {advice}")


def as_written(reader: WatchReader) -> Condition:
    """What can be read of it all the same: its stream, its hours, and its words without those and their opening."""
    try:
        return _for_a_model(reader.parse.text, reader.names)
    except InputError:
        return Condition(kind="shows", phrases=[reader.parse.text])


def _obstacle(text: str, names: Names, parse: Parse) -> str | None:
    """Why not even a served model could tell it from a frame."""
    words, matcher = [word.lower() for word in split(text)], matcher_of(text, names)
    start = max(end for end, _ in matcher.at("opening", 0))

    def has(rule: str, first: int = start) -> str:
        found = (words[at:end] for at in range(first, len(words)) for end, _ in matcher.at(rule, at))
        return " ".join(next(found, ())).strip(", ")

    def some(found: list[str]) -> str:
        return "".join(found[:1])[:80]

    tokens = [token for token in parse.tokens if token.text.lower() not in names.words]
    unknown = some([word for word in words if word.isalpha() and not (speller().knows(word) or word in names.words)])
    stranger = some([token.text for token in tokens if token.text.istitle() and token.pos == "PROPN"])
    unseen = some([token.text for token in tokens if token.lemma.lower() in visibility_examples()[0]])
    zone = some([name for _, slots in matcher.at("of_taught", 0) for key, name in slots if key == "taught"])
    states = sorted({state for own in names.taught.get(zone, {}).values() for state in own})
    is_question = some(words) in ("how", "what", "who", "why", "which", "where")
    is_foreign = len(words) > 3 and speller().language(text) != "en"
    is_heard = has("says") or '"' in text
    is_empty = templates().words.issuperset(words) and not any(map(has, CONTENT))
    obstacles = {
        "That is a question: give it as ask, with a schedule.": is_question,
        "A stream that is down is told by its state events and by the metric framelore_stream_up.": has("outage"),
        "I read watches in English. The words to be heard may be in any language.": is_foreign,
        "A watch can't wait for a line to be crossed. Draw a zone beyond it, and watch that.": has("crossing"),
        f"A watch makes no exceptions, so I can't heed “{has('exception')}”.": has("exception"),
        "A watch waits for one thing. Make one watch for each.": has("second", start + 1),
        "Of all sounds I make out only speech. Which words are to be heard?": has("says", max(len(words) - 1, 0)),
        "I can't tell who is speaking unless known, or what is not said. For writing, use an exact search.": is_heard,
        "Of all sounds I make out only speech.": has("sound"),
        f"The zone {zone} has been taught only {tell_list(states)}.": zone,
        f"I know nobody called “{stranger}”. Give someone that name first.": stranger,
        f"I don't know the word “{unknown}”.": unknown,
        f"A watch can't check “{has('sequence')}” in that way.": has("sequence"),
        f"A picture can't settle “{unseen}”.": unseen,
        "I can't check that of someone by name: a name can only be who is seen.": has("named"),
        "That names nothing to watch for.": is_empty,
    }
    return next((reason for reason, holds in obstacles.items() if holds), None)


def _for_a_model(text: str, names: Names) -> Condition:
    """The model is asked only while the subject is in view."""
    if (timed := take_times(text)).is_period:
        raise InputError("A model sees one frame at a time, and can't tell what happens within a period.")
    words, matcher = split(timed.rest), matcher_of(timed.rest, names)
    start = max(end for end, _ in matcher.at("opening", 0))
    places = {key: name for at in range(len(words)) for _, slots in matcher.at("where", at)[:1] for key, name in slots}
    subjects: list[Subject] = []
    for _, slots in matcher.at("thing", start)[:1]:
        with suppress(Unread):
            clause = Clause((("subject", slots),), Occasion(names, datetime.now(UTC)))
            if (one := clause.query.subject).noun and one.labels and not clause.denied:
                subjects = [Subject(noun=one.noun, labels=one.labels, zone=places.get("zone"))]
    phrase = "".join(word if word[0] in "',:" or word == "n't" else f" {word}" for word in words[start:]).strip()
    return Condition(
        kind="shows", phrases=[phrase], subjects=subjects, zone=places.get("zone"), served=True,
        streams=[places["stream"]] if "stream" in places else [], seconds=timed.seconds, hours=timed.hours,
    )  # fmt: skip


def _nearest(words: list[str], reader: WatchReader) -> Condition | None:
    """Of the same without its last words, a word before a noun, or words that no template has."""
    for length in range(1, len(words)) if len(words) <= MAX_SHORTENED else ():
        for start in range(len(words) - length, 0, -1):
            kept, left_out = words[:start] + words[start + length :], split(" ".join(words[start : start + length]))
            after = "".join(words[start + length :][:1])
            may_go = not after or templates().words.isdisjoint(left_out) or (length == 1 and reader.is_a("noun", after))
            may_go &= NEGATIONS.isdisjoint([*left_out, *split(kept[-1])])
            if may_go and (found := reader.read_as_typed(" ".join(kept))) and not found.phrases:
                return found
    return None
