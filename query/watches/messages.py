"""A condition in words: what will be checked, and what an alert says."""

from typing import get_args

from framelore.config.settings import Settings
from framelore.config.watches import WatchSettings
from framelore.query.types.conditions import ACTIVITY_KINDS, ChangeKind, Condition
from framelore.query.types.query import Subject
from framelore.query.types.sentences import plural, sentence, tell_all, tell_duration, tell_list, with_article

NO_PASSERS = " and does not just pass by"


def tell_understanding(condition: Condition, watch: WatchSettings, settings: Settings) -> str:
    streams, zone = [settings.title(name) for name in condition.streams], settings.timezone
    where = f"on {tell_all(streams, 'or')}" if streams else "on any live stream"
    parts = [f"Fires when {tell_condition(condition)}, {where}."]
    if condition.kind == "question":
        parts.append("It is asked once the incident is over, and each minute of a long one.")
    elif condition.binding.plan and not condition.served:
        parts.append("That is how the served model took your words.")
    parts += [f"Any person counts for “{subject.role}”." for subject in condition.subjects if subject.role]
    if condition.kind in ACTIVITY_KINDS and any(not subject.noun for subject in condition.subjects):
        parts.append("On a fixed camera, anything else that moves counts too.")
    if condition.kind == "stops":
        parts.append("One that was parked already does not count.")
    if condition.kind in get_args(ChangeKind):
        parts.append("That takes a fixed camera. Whatever is like a bag or a parcel counts.")
    if condition.kind == "shows":
        judge = "the served model" if condition.served else "the built-in models"
        parts.append(f"This is judged from still pictures by {judge}, which can miss what is small or brief.")
    for old, renamed in condition.binding.zones.items():
        parts += [f"On {settings.title(on)}, the zone {old} is now called {new}." for on, new in renamed.items()]
    if condition.hours:
        parts.append(f"Only during {condition.hours} ({zone.key}).")
    if rule := condition.modes:
        parts.append(f"{'Not' if rule.excluded else 'Only'} in {tell_all(rule.names, 'or')} mode.")
    if watch.cooldown_seconds:
        parts.append(f"Then not again for {tell_duration(watch.cooldown_seconds)}.")
    if watch.updates:
        parts.append("Its alerts get updates.")
    return " ".join(parts)


def tell_start(condition: Condition, subject: Subject | None = None) -> str:
    """With `subject`, of that one among the alternatives."""
    told = tell_condition(condition.model_copy(update={"subjects": [subject]}) if subject else condition)
    return sentence(told.removesuffix(NO_PASSERS))


def tell_condition(condition: Condition) -> str:
    lasting = f" for {_length(condition.seconds)}" if condition.seconds else ""
    phrases = tell_all([f"“{phrase}”" for phrase in condition.phrases], "or")
    states = tell_all(condition.states, "or")
    speaker = next((subject.name for subject in condition.subjects), None)
    match condition.kind:
        case "says":
            return f"{speaker or 'someone'} says {phrases}"
        case "topic":
            return f"{f'{speaker} talks' if speaker else 'there is talk'} of {phrases}, in these or other words"
        case "exact":
            return f"speech or text on screen matches {condition.phrases[0]}"
        case "speech":
            return f"{speaker or 'someone'} speaks{lasting}"
        case "silence":
            return f"nobody has spoken{lasting}"
        case "state":
            return f"{condition.zone} {'has been' if lasting else 'is'} {states}{lasting}"
        case "change":
            return f"{condition.zone} changes to {states}{f' and stays so{lasting}' if lasting else ''}"
        case "left" | "taken" | "left or taken":
            (thing,) = condition.subjects
            verb = condition.kind.replace("left", "leaves").replace("taken", "takes")
            what = thing.noun and with_article(thing.noun)
            return f"someone {verb} {what or 'something'} {tell_place(thing)}".strip()
        case "question":
            visit = _tell_tracked(condition.model_copy(update={"kind": "present"}), lasting)
            return f"the served model says yes to “{condition.question}” about an incident in which {visit}"
        case "shows":
            shown = phrases if condition.served else tell_all(condition.phrases, "or")
            return f"{f'the zone {condition.zone}' if condition.zone else 'the picture'} shows {shown}{lasting}"
    return _tell_tracked(condition, lasting)


def _tell_tracked(condition: Condition, lasting: str) -> str:
    subjects = condition.subjects
    places = {tell_place(subject) for subject in subjects}
    shared = places.pop() if len(places) == 1 else None
    own = ["" if shared is not None else f" {tell_place(subject)}".rstrip() for subject in subjects]
    place, within = f" {shared}" if shared else "", f" {shared}" if shared else " in view"
    bare = tell_all([_noun(subject) + at for subject, at in zip(subjects, own, strict=True)], "or")
    some = tell_all([_some(s) + at for s, at in zip(subjects, own, strict=True)], "and" if condition.together else "or")
    is_named = any(subject.name for subject in subjects)
    none = f"{some} has not" if is_named else f"no {bare} has"
    be = ("have been" if lasting else "are") if condition.together else "has been" if lasting else "is"
    sides = (("from", subjects[0].came_from), ("towards", subjects[0].went_to))
    way = "".join(f" {word} the {side}" for word, side in sides if side)
    match condition.kind:
        case "arrives" | "passes":
            return f"{some} {condition.kind}{way}{place}"
        case "leaves":
            return f"{some}{place} leaves{way}" if " near " in place else f"{some} leaves{place[3:]}{way}"
        case "still":
            return f"{some} has stood still{place}{lasting}"
        case "stops":
            return f"{some} stops{place}{lasting}"
        case "lingers":
            return f"{some} lingers{place}{lasting}{NO_PASSERS}"
        case "moves":
            return f"{some} {be} moving{place}{lasting}"
        case "count":
            many = tell_all([_noun(s, many=True) + at for s, at in zip(subjects, own, strict=True)], "or")
            return f"the number of {many}{within} at once {be} {_bounds(condition)}{lasting}"
        case "absent":
            return f"{none} been{within}{lasting}"
        case "no arrival":
            return f"{none} arrived{way}{place}{lasting}"
        case "no movement":
            return f"{none} moved{place}{lasting}"
        case "gone":
            return f"{some} that was{within} has been gone{lasting}{'' if is_named else ', and none is left'}"
    return f"{some} {be}{within}{' together' if condition.together else ''}{lasting}"


def _bounds(condition: Condition) -> str:
    least, most = condition.at_least, condition.at_most
    if least is None or most is None:
        return f"{most} or fewer" if least is None else f"{least} or more"
    return f"exactly {least}" if least == most else f"at least {least} and at most {most}"


def _some(subject: Subject) -> str:
    return subject.name or with_article(_noun(subject))


def _noun(subject: Subject, many: bool = False) -> str:
    if subject.name:
        return subject.name
    nouns = [subject.noun] if subject.noun else ["person", "vehicle", "animal"]
    noun = tell_list([plural(noun) if many else noun for noun in nouns], "or")
    colours = " or ".join(subject.attributes).replace("dark or ", "dark ")
    if colours and subject.labels == ["person"]:
        noun += f" in {colours} trousers" if subject.part == "bottom" else f" in {with_article(colours)} top"
    elif colours:
        noun = f"{colours} {noun}"
    return " ".join([noun, *subject.traits])


def tell_place(subject: Subject) -> str:
    near = f"near {with_article(subject.place or subject.place_labels[0])}" if subject.place_labels else ""
    return " ".join(filter(None, [f"in the zone {subject.zone}" if subject.zone else "", near]))


def _length(seconds: float) -> str:
    """To the second, where `tell_duration` would round."""
    if seconds != round(seconds):
        return f"{seconds:g} seconds"
    hours, rest = divmod(seconds, 3600)
    whole = f"{hours:g} hours" if hours > 24 and hours % 24 else tell_duration(3600 * hours)
    return " ".join([whole] * bool(hours) + [tell_duration(rest)] * bool(rest))
