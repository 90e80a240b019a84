"""Visual question answering (VQA). The vision model answers, and the embedder or a caption must bear it out."""

import re
from collections.abc import Sequence

from framelore.ingest.tracking.colours import COLOURS as BASIC_COLOURS
from framelore.memory.scenes.monochrome import COLOUR_WORDS
from framelore.memory.types.text import stem, word_set, words_of
from framelore.query.grammar.focus import Focus
from framelore.query.tools.colours import known_crops
from framelore.query.tools.coverage import CannotTell
from framelore.query.tools.phrase_scorer import LIKELY, PLAIN, measure
from framelore.query.tools.selection import is_hard_to_miss, select
from framelore.query.tools.views import FrameView, close_ups, most_typical, to_view
from framelore.query.tools.visual_checks import (
    CLOSE_UP_LIKELY,
    MAX_LIFT_DROP,
    agreement,
    ask_open_question,
    ask_whether,
    captions_of,
    mentions,
)
from framelore.query.types.context import QueryContext, Result
from framelore.query.types.sentences import sentence, tell_moment, with_article

BRIEFLY = "{} Give a very brief answer."
TRIES = 2
"""Views that are asked before giving up."""
AGREEING_COLOURS = 2
"""Views that must give one colour, where any gives another. In one light, red is pink."""
IN_PASSING = 2.5
"""The lift needed of a thing that only says which is meant, as the man in "the ladder that the man holds"."""
COLOUR_SLACK = 2.0
"""How far a colour's lift may fall short of the best colour's, and still be borne out."""
EVERYWHERE = word_set(
    "floor ground wall ceiling sky background foreground room place area location setting landscape scenery weather"
    " surface left right top bottom middle centre center corner side front back light lighting day night head hand"
    " hair face eye arm leg foot neck shoulder body clothes clothing outfit shape material object"
)
"""Parts of any scene or person. An embedder does not single them out, and they need no proof."""
REFUSALS = frozenset(("no", "not", "none", "nothing", "unknown", "unanswerable", "unclear", "cannot"))
FILLERS = frozenset(("a", "an", "the", "it", "is", "are", "in", "on", "of", "at", "he", "she", "they", "image"))


async def views_with_premise(context: QueryContext, focus: Focus, views: Sequence[FrameView]) -> list[FrameView]:
    """The views that show what the question takes to be there, best first."""
    things = [thing for thing in focus.things if not {stem(word) for word in words_of(thing)} <= _everywhere()]
    if not views:
        return []
    if not things:
        frames = [view for view in views if view.kind != "crop"] or list(views)
        return [most_typical(frames)]
    scorer = await measure(context.resources.models, [focus.claim.phrase, *things])
    ranked = [view for view, _ in scorer.rank(views)]
    lifts = scorer.lifts(ranked)
    fitting: list[FrameView] = []
    for view, own in zip(ranked[: 2 * TRIES], lifts, strict=False):
        captions = await captions_of(context, view)
        # Each thing must be somewhere, and the first of them in this view.
        somewhere = all(
            best >= (LIKELY if thing == things[0] else IN_PASSING) or mentions(captions, words_of(thing))
            for thing, best in zip(things, lifts[:, 1:].max(axis=0), strict=True)
        )
        if not somewhere or max(own[:2]) < LIKELY:
            continue
        is_vouched_for = own[1] >= PLAIN or mentions(captions, words_of(things[0]))
        if is_vouched_for or fitting or (view in ranked[:TRIES] and await _is_there(context, view, things[0])):
            fitting.append(view)
    if fitting:
        return fitting
    closer = await close_ups(context, ranked[0])
    return [view for view, own in zip(closer, scorer.lifts(closer), strict=True) if min(own[1:]) >= CLOSE_UP_LIKELY]


async def _is_there(context: QueryContext, view: FrameView, thing: str) -> bool:
    """Asked for its colour, the vision model gives one whether or not the thing is there."""
    chance = await ask_whether(context, view, f"Is there {with_article(thing)} in this image?")
    return (chance or 0) >= 0.5


async def tracked_views(context: QueryContext) -> list[FrameView]:
    """The crops of the person, vehicle or animal that the question is about, longest visit first."""
    subject = context.plan.subject
    if not (subject and subject.noun and is_hard_to_miss(subject)) or context.plan.now:
        return []
    try:
        visits = await select(context, subject)
    except CannotTell:
        return []
    visits = visits[:1] if subject.ordinal else sorted(visits, key=lambda visit: visit.start - visit.end)[:TRIES]
    crops = await known_crops(context, [visit.sighting for visit in visits])
    return [to_view(crop) for visit in visits for crop in crops[visit.sighting.id][::-1] if crop.vector is not None]


def _as_seen(context: QueryContext) -> str:
    """The question without what only the memory knows, such as who was third."""
    text, subject = context.plan.text, context.plan.subject
    if subject and subject.labels and (subject.ordinal or subject.name):
        text = text.replace(subject.phrase, f"{'the ' * bool(subject.name)}{subject.noun}")
    return text.rstrip(" ?.") + "?"


def _everywhere() -> set[str]:
    return {stem(word) for word in EVERYWHERE}


async def find_detail(context: QueryContext, focus: Focus, views: Sequence[FrameView]) -> Result | None:
    """None where no reply was borne out."""
    needed = AGREEING_COLOURS if focus.sort == "colour" and len(views) > 1 else 1
    found: dict[str, list[Result]] = {}
    for view in views[: TRIES + needed - 1]:
        reply = _tidy(await ask_open_question(context, view, BRIEFLY.format(_as_seen(context))) or "")
        if signals := await _bearing(context, focus, view, reply):
            text = sentence(f"{reply}, as seen at {tell_moment(context, view.stream, view.start)}")
            same = found.setdefault(reply.lower(), [])
            same.append(Result(text, confidence=agreement(1 + signals), citations=(view.cite(reply),)))
            if len(same) == needed:
                return same[0]
    return next(iter(found.values()))[0] if len(found) == 1 else None


def _tidy(reply: str) -> str:
    first = re.split(r"[.\n]", reply.strip())[0]
    return re.sub(r"^answer:\s*", "", first, flags=re.IGNORECASE).strip(" ,")


async def _bearing(context: QueryContext, focus: Focus, view: FrameView, reply: str) -> int:
    """How many other signals agree with the reply. None count unless the embedder is one."""
    asked = {stem(word) for word in words_of(context.plan.text)}
    asked -= {stem(word) for option in context.plan.alternatives for word in words_of(option)}
    news = [word for word in words_of(reply.lower()) if stem(word) not in asked and word not in FILLERS]
    if not news or REFUSALS.intersection(news):
        return 0
    subject = focus.things[0] if focus.things else "something"
    if focus.sort == "colour":
        agrees = await _colour_agrees(context, view, subject, [word for word in news if word in COLOUR_WORDS])
    else:
        answer = " ".join(news)
        scorer = await measure(context.resources.models, [answer, f"{subject}, {answer}", subject])
        alone, together, bare = scorer.lifts([view])[0]
        agrees = alone >= LIKELY or (bool(focus.things) and together >= max(LIKELY, bare - MAX_LIFT_DROP))
    return (1 + mentions(await captions_of(context, view), news)) if agrees else 0


async def _colour_agrees(context: QueryContext, view: FrameView, subject: str, named: Sequence[str]) -> bool:
    if not named:
        return False
    noun = subject.rpartition("'s ")[2]
    scorer = await measure(context.resources.models, [f"{colour} {noun}" for colour in (named[0], *BASIC_COLOURS)])
    lifts = scorer.lifts([view])[0]
    return bool(lifts[0] >= lifts.max() - COLOUR_SLACK)
