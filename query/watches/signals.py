"""Which signal serves which kind of condition."""

from framelore.query.types.conditions import Condition
from framelore.query.types.context import Resources
from framelore.query.watches.changes import Changes
from framelore.query.watches.confirmation import Confirmer
from framelore.query.watches.departures import Departures, Disappearance
from framelore.query.watches.intervals import Signal
from framelore.query.watches.pictures import PictureSignal
from framelore.query.watches.presence import Arrivals, Headcount, Presence, Vacancy
from framelore.query.watches.speech import SpeechSignal, VoiceSignal
from framelore.query.watches.states import States


def signal_for(condition: Condition, stream: str, resources: Resources, look: Confirmer, since: float) -> Signal:
    """Nothing before `since` will fire."""
    match condition.kind:
        case "arrives" | "passes":
            return Arrivals(condition, stream, resources, look)
        case "present" | "still" | "moves":
            return Presence(condition, stream, resources, look)
        case "count":
            return Headcount(condition, stream, resources, look)
        case "absent" | "no arrival" | "no movement":
            return Vacancy(condition, stream, resources, look)
        case "leaves":
            return Departures(condition, stream, resources, look)
        case "gone":
            return Disappearance(condition, stream, resources, look, since)
        case "says" | "topic" | "exact":
            return SpeechSignal(condition, resources, look)
        case "speech" | "silence":
            return VoiceSignal(condition, resources)
        case "state" | "change":
            return States(condition, resources)
        case "left" | "taken":
            return Changes(condition, resources)
        case "shows":
            return PictureSignal(condition, stream, resources, look, since)
