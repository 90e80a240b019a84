"""Visual question answering (VQA). The vision model answers, and the embedder or a caption must bear it out."""

import re
from collections.abc import Sequence
from contextlib import suppress

from framelore.ingest.tracking.colours import COLOURS as BASIC_COLOURS
from framelore.memory.scenes.monochrome import COLOUR_WORDS
from framelore.memory.types.text import stem, word_set, words_of
from framelore.query.computed.absence import CannotTell
from framelore.query.computed.looks import best_views
from framelore.query.computed.selection import is_hard_to_miss, select
from framelore.query.embedded.frame_search import stored_views
from framelore.query.embedded.visual_checks import (
    CLOSE_UP_LIKELY,
    MAX_LIFT_DROP,
    ask_open_question,
    ask_whether,
    captions_of,
    mentions,
)
from framelore.query.tools.phrase_scorer import LIKELY, PLAIN, measure
from framelore.query.tools.views import FrameView, close_ups, most_typical
from framelore.query.types.context import QueryContext, Result
from framelore.query.types.query import Focus
from framelore.query.types.sentences import sentence, tell_moment, with_article

BRIEFLY = "{} Give a very brief answer."
NOW_SECONDS = 3.0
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


async def likely_views(context: QueryContext, focus: Focus) -> list[FrameView]:
    """A question about someone goes to that individual's best crops, and any other to the frames that show its things."""
    for subject in (one for one in context.query.subjects if one.labels and is_hard_to_miss(one)):
        with suppress(CannotTell):
            visits = await select(
                context, subject.model_copy(update={"traits": [], "untold": "", "single": False}), "present"
            )
            visits = [v for v in visits if v.end >= context.window.until - NOW_SECONDS or not context.query.now]
            is_one = subject.ordinal or len({visit.individual for visit in visits}) == 1
            if visits and is_one and focus.sort != "place":
                own = await best_views(context, visits[:1] if subject.ordinal else visits)
                return [view for view, _ in (await measure(context.resources.models, [focus.claim.phrase])).rank(own)]
        if subject.ordinal or subject.individuals:
            # No picture shows who was third, so only the tracks can say whom to look at.
            return []
    views = await stored_views(context, focus.claim.phrase or focus.text)
    return await views_with_premise(context, focus, views)


def _everywhere() -> set[str]:
    return {stem(word) for word in EVERYWHERE}


async def find_detail(context: QueryContext, focus: Focus, views: Sequence[FrameView]) -> Result | None:
    """None where no reply was borne out."""
    needed = AGREEING_COLOURS if focus.sort == "colour" and len(views) > 1 else 1
    is_scene = not context.query.subjects and all(term.pos != "VERB" for term in focus.terms)
    found: dict[str, list[Result]] = {}
    for view in views[: TRIES + needed - 1]:
        reply = _tidy(await ask_open_question(context, view, BRIEFLY.format(focus.text.rstrip(" ?.") + "?")) or "")
        if await _bearing(context, focus, view, reply):
            text = sentence(f"{reply}, as seen at {tell_moment(context, view.stream, view.start)}")
            same = found.setdefault(reply.lower(), [])
            route = "pictures.colour" if focus.sort == "colour" else "pictures.scene" if is_scene else "pictures.detail"
            same.append(Result(text, citations=(view.cite(reply),), route=route))
            if len(same) == needed:
                return same[0]
    return next(iter(found.values()))[0] if len(found) == 1 else None


def _tidy(reply: str) -> str:
    first = re.split(r"[.\n]", reply.strip())[0]
    return re.sub(r"^answer:\s*", "", first, flags=re.IGNORECASE).strip(" ,")


async def _bearing(context: QueryContext, focus: Focus, view: FrameView, reply: str) -> int:
    """How many other signals agree with the reply. None count unless the embedder is one."""
    asked = {stem(word) for word in words_of(focus.text)}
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
