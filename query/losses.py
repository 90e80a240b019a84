"""What was missed, or has since expired or been forgotten. Not finding a thing there is no "no"."""

from collections.abc import Sequence
from dataclasses import replace

from framelore.ingest.key_frames import REVISE_SECONDS
from framelore.ingest.media import Sense
from framelore.ingest.observations import Coverage, KeyFrame
from framelore.ingest.stretches import Stretches
from framelore.memory.timeline import covered, gaps
from framelore.query.focus import find_focus
from framelore.query.inquiry import Finding, Inquiry
from framelore.query.views import Stretch
from framelore.query.vigil import NOTABLE_GAP_SECONDS, TOLERATED_GAP_SHARE


async def unless_lost(inquiry: Inquiry, finding: Finding) -> Finding:
    """For what rests on stored frames or words. An absence becomes unknown where too many of those are gone."""
    plan = inquiry.plan
    if not finding.known or finding.value is None or plan.now:
        return finding
    focus = find_focus(inquiry.parse, plan.yes_no)
    if finding.value != (focus.claim.denied if isinstance(finding.value, bool) else 0):
        return finding
    lost = await why_lost(inquiry, focus.spoken)
    return replace(lost, choice=finding.choice) if lost else finding


async def why_lost(inquiry: Inquiry, spoken: bool) -> Finding | None:
    """The answer where too much is gone of what a question needs."""
    sense = "hearing" if spoken else inquiry.plan.sense
    if sense != "hearing":
        settings = inquiry.resources.settings
        gone = tuple(one for one in await without_frames(inquiry) if "key_frames" in settings.stream(one[0]).stages)
        if await lacks(inquiry, "sight", gone):
            return Finding("I can't tell: I have no pictures of some of that time.", False, expired=gone)
    if sense != "sight" and await lacks(inquiry, "hearing"):
        return Finding("I can't tell: I have no sound of some of that time.", False)
    return None


async def noting_losses(inquiry: Inquiry, finding: Finding, spoken: bool, tracked: bool) -> Finding:
    """A sum or a list may be short by any notable loss. What was `tracked` needs no key frames."""
    sense = "hearing" if spoken else "sight" if tracked else inquiry.plan.sense
    settings = inquiry.resources.settings
    frameless = () if tracked or sense == "hearing" else await without_frames(inquiry)
    gone = tuple(one for one in frameless if "key_frames" in settings.stream(one[0]).stages)
    holes = await gaps(inquiry.resources.store, inquiry.window)
    senses = {gap.sense for gap in holes if sense in (None, gap.sense) and gap.end - gap.start >= NOTABLE_GAP_SECONDS}
    if not (gone or senses):
        return finding
    what = "pictures" if gone or "sight" in senses else "sound"
    # First, since a long answer is cut at its end.
    text = f"I have no {what} of some of that time, so I may have missed some. {finding.text}"
    return replace(finding, text=text, expired=(*finding.expired, *gone))


async def without_frames(inquiry: Inquiry) -> tuple[Stretch, ...]:
    """The stretches that were watched, and for which no key frame stands any more."""
    store, window = inquiry.resources.store, inquiry.window
    watched = await covered(store, window, "sight")
    found: list[Stretch] = []
    for stream in window.streams:
        frames = await store.fields(KeyFrame, replace(window, streams=(stream,)), ["start", "end"])
        kept = [(row["start"], row["end"]) for row in frames]
        # The last may still be open, and its stored end stale.
        kept += [(start, end + REVISE_SECONDS) for start, end in sorted(kept)[-1:]]
        bare = Stretches((part.start, part.end) for part in watched if part.stream == stream) - Stretches(kept)
        found += [(stream, start, end) for start, end in bare if end - start > NOTABLE_GAP_SECONDS]
    return tuple(found)


async def lacks(inquiry: Inquiry, sense: Sense, frameless: Sequence[Stretch] = ()) -> bool:
    """Whether these stretches, and the gaps, are too much of the window for a "no"."""
    store, window = inquiry.resources.store, inquiry.window
    unseen = _seconds([gap for gap in await gaps(store, window) if gap.sense == sense])
    lost = unseen + sum(end - start for _, start, end in frameless)
    return lost > TOLERATED_GAP_SHARE * (unseen + _seconds(await covered(store, window, sense)))


def _seconds(parts: list[Coverage]) -> float:
    return sum(part.end - part.start for part in parts)
