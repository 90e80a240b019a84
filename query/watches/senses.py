"""Whether a stream's settings let it perceive what a watch waits for."""

from typing import get_args

from framelore.config.streams import StreamSettings
from framelore.query.types.conditions import ChangeKind, Condition, SpeechKind, StateKind


def obstacle(condition: Condition, settings: StreamSettings) -> str | None:
    """What stands in the way. On such a stream the watch stays silent: not looking is no absence."""
    for zone in condition.zones:
        if zone not in settings.zones:
            return f"there is no zone {zone}"
    if condition.kind in get_args(StateKind):
        return None
    if condition.kind in get_args(SpeechKind):
        stages = {"speech", "screen_text"} if condition.kind == "exact" else {"speech"}
        return "speech is not listened to" if stages.isdisjoint(settings.stages) else None
    if condition.kind == "shows" and settings.stages.isdisjoint(("key_frames", "captions")):
        return "no pictures are kept"
    if condition.served and settings.local:
        return "nothing may be sent to a model server"
    if condition.subjects and "sightings" not in settings.stages:
        return "tracking is switched off"
    # A thing is left or taken only where a person was.
    needed = [["person"]] if condition.kind in get_args(ChangeKind) else []
    for labels in (*needed, *(own for subject in condition.subjects for own in (subject.labels, subject.place_labels))):
        if labels and settings.labels is not None and settings.labels.isdisjoint(labels):
            return f"no {labels[0]} is tracked"
    return None
