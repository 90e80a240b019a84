"""Answers from frames: whether something is on screen, when, for how long, and what it is like."""

from collections.abc import Sequence
from dataclasses import replace

from framelore.memory.views.coverage import covered
from framelore.query.agent.prompt_items import ask_verdict, frame_items, frames_allowed, to_result
from framelore.query.embedded.details import find_detail, tracked_views, views_with_premise
from framelore.query.embedded.screen_text import read_signs
from framelore.query.grammar.claims import Claim
from framelore.query.grammar.focus import Focus, find_focus
from framelore.query.grammar.visibility import can_be_seen, is_abstract
from framelore.query.tools.frame_search import (
    Search,
    buffered_views,
    is_short,
    matching_runs,
    newest_views,
    search,
    stored_views,
)
from framelore.query.tools.losses import unless_lost
from framelore.query.tools.phrase_scorer import measure
from framelore.query.tools.views import FrameView, StreamRange
from framelore.query.tools.visual_checks import agreement
from framelore.query.types.context import QueryContext, Result
from framelore.query.types.sentences import sentence, tell_duration, tell_moment, tell_moments

DEFINITE = 0.6
"""The confidence of an "unknown" that no dearer method would change."""
SERVED_FRAMES = 8
UNSEEABLE = Result("That can't be told from the pictures.", known=False, confidence=DEFINITE)
UNCLEAR = Result("I can't make that out.", known=False)
NOT_SHOWN = "The pictures don't show that."


async def look(context: QueryContext) -> Result:
    focus = find_focus(context.parse, context.plan.yes_no)
    if allowed := frames_allowed(context, SERVED_FRAMES):
        prompt_items = await frame_items(context, "look", await likeliest_views(context, focus, allowed))
        if prompt_items and (verdict := await ask_verdict(context, "", prompt_items)):
            return await unless_lost(context, to_result(context, verdict, prompt_items))
    if focus.written and (sign := await read_signs(context, focus)):
        return sign
    return await answer_from_frames(context, focus)


async def likeliest_views(context: QueryContext, focus: Focus, count: int) -> list[FrameView]:
    phrase = focus.claim.phrase or context.plan.text
    ranked = (await measure(context.resources.models, [phrase])).rank(await stored_views(context, phrase))
    return sorted((view for view, _ in ranked[:count]), key=lambda view: view.start)


async def why_not_seen(context: QueryContext, focus: Focus) -> Result | None:
    """The answer where frames can be of no help."""
    if not await covered(context.resources.store, context.window, "sight"):
        return Result("There is no picture to tell that from.", known=False, confidence=DEFINITE)
    if not can_be_seen(context, focus):
        return UNSEEABLE
    return None


async def answer_from_frames(context: QueryContext, focus: Focus) -> Result:
    if refusal := await why_not_seen(context, focus):
        return refusal
    if focus.sort in ("colour", "thing", "place", "manner") and context.plan.want != "time":
        return UNSEEABLE if await is_abstract(context, focus) else await _describe(context, focus)
    if not focus.claim.phrase:
        return Result(NOT_SHOWN, known=False)
    found = await search(context, focus.claim)
    runs = await matching_runs(context, focus.claim, found)
    return tell_showings(context, focus, found, runs) if runs or not await is_abstract(context, focus) else UNSEEABLE


def tell_showings(context: QueryContext, focus: Focus, found: Search, runs: Sequence[FrameView]) -> Result:
    """`runs` are the times when the claim is on screen, earliest first."""
    claim, support = focus.claim, found.support
    if not (support and runs):
        return _tell_absence(context, focus, found)
    lemmas = {token.lemma.lower() for token in context.parse.tokens}
    runs = runs[-1:] if "last" in lemmas and focus.sort == "date" else runs[:1] if "first" in lemmas else runs
    when = "now" if context.plan.now else tell_moments(context, [(run.stream, run.start) for run in runs])
    result = Result(
        sentence(f"{_named(claim)} can be seen {when}"),
        confidence=agreement(len(support.signals)),
        citations=tuple(run.cite(claim.phrase) for run in runs),
    )
    if focus.sort == "truth":
        value = not claim.denied
        return replace(result, text=f"{'Yes' if value else 'No'}, {_named(claim)} can be seen {when}.", value=value)
    if context.plan.want == "duration":
        seconds = sum(run.end - run.start for run in runs)
        return replace(result, text=f"For about {tell_duration(seconds)}, starting {when}.", value=round(seconds, 1))
    if focus.sort == "count":
        return Result(f"{result.text} I can't tell how many from the pictures.", known=False)
    return result


def _tell_absence(context: QueryContext, focus: Focus, found: Search) -> Result:
    claim, support = focus.claim, found.support
    if found.expired and (is_short(context) or not any(view.kind == "clip frame" for view in found.views)):
        return _gone(found.expired)
    if not support or support.doubtful:
        return Result("The pictures don't settle that.", known=False)
    where = "now" if context.plan.now else "in any frame"
    text = f"I don't see {_named(claim)} {where}."
    if focus.sort not in ("truth", "count") or context.plan.want == "duration":
        return Result(text, known=False, confidence=DEFINITE)
    if found.lost:
        return Result(f"I can't be sure: I have no pictures of some of that time. {text}", False, expired=found.expired)
    signals = ("embedder" not in support.signals) + (support.chance is not None and len(support.signals) < 2)
    value: bool | int = claim.denied if focus.sort == "truth" else 0
    nearest = f"The closest match, at {tell_moment(context, support.view.stream, support.view.start)}"
    return Result(
        text if focus.sort == "count" else f"{'Yes' if value else 'No'}, {text}",
        value=value,
        confidence=agreement(signals),
        citations=(support.view.cite(nearest),),
        expired=found.expired,
    )


def _gone(expired: tuple[StreamRange, ...]) -> Result:
    text = "No kept frame shows that, and the video of that time is gone."
    return Result(text, known=False, confidence=DEFINITE, expired=expired)


def _named(claim: Claim) -> str:
    return f"{claim.article} {claim.phrase}".strip()


async def _describe(context: QueryContext, focus: Focus) -> Result:
    subject, tracked = context.plan.subject, await tracked_views(context)
    if tracked and subject and (subject.ordinal or subject.name or context.plan.anchor):
        # No picture shows who was third, so only the tracks can say whom to look at.
        return await find_detail(context, focus, tracked) or UNCLEAR
    expired: tuple[StreamRange, ...] = ()
    sources = ["newest"] if context.plan.now else ["clips", "memory"] if is_short(context) else ["memory", "clips"]
    for source in sources:
        if source == "newest":
            views = await newest_views(context)
        elif source == "clips":
            views, expired = await buffered_views(context)
        else:
            views = await stored_views(context, focus.claim.phrase or context.plan.text)
        if fitting := await views_with_premise(context, focus, views):
            return await find_detail(context, focus, fitting) or UNCLEAR
        if tracked and len(focus.things) <= 1:
            return await find_detail(context, focus, tracked) or UNCLEAR
    return _gone(expired) if expired else Result(NOT_SHOWN, known=False, confidence=DEFINITE)
