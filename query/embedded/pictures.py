"""Answers from frames: whether something is on screen, when, for how long, and what it is like."""

from collections.abc import Sequence
from dataclasses import replace

from framelore.memory.views.coverage import covered
from framelore.query.agent.prompt_items import ask_verdict, frame_exhibits, frames_allowed, to_finding
from framelore.query.embedded.details import find_detail, tracked_views, views_with_premise
from framelore.query.embedded.screen_text import read_signs
from framelore.query.embedded.sentences import sentence, tell_duration, tell_moment, tell_moments
from framelore.query.grammar.claims import Claim
from framelore.query.grammar.focus import Focus, find_focus
from framelore.query.grammar.visibility import can_be_seen, is_abstract
from framelore.query.tools.frame_search import (
    Search,
    is_short,
    kept_views,
    newest_views,
    search,
    showings,
    unkept_views,
)
from framelore.query.tools.losses import unless_lost
from framelore.query.tools.phrase_scorer import measure
from framelore.query.tools.views import FrameView, StreamRange
from framelore.query.tools.visual_checks import agreement
from framelore.query.types.context import QueryContext, Result

DEFINITE = 0.6
"""The confidence of an "unknown" that no dearer method would change."""
SERVED_FRAMES = 8
UNSEEABLE = Result("That can't be told from the pictures.", known=False, confidence=DEFINITE)
UNCLEAR = Result("I can't make that out.", known=False)
NOT_SHOWN = "The pictures don't show that."


async def look(inquiry: QueryContext) -> Result:
    focus = find_focus(inquiry.parse, inquiry.plan.yes_no)
    if allowed := frames_allowed(inquiry, SERVED_FRAMES):
        exhibits = await frame_exhibits(inquiry, "look", await likeliest_views(inquiry, focus, allowed))
        if exhibits and (verdict := await ask_verdict(inquiry, "", exhibits)):
            return await unless_lost(inquiry, to_finding(inquiry, verdict, exhibits))
    if focus.written and (sign := await read_signs(inquiry, focus)):
        return sign
    return await answer_from_frames(inquiry, focus)


async def likeliest_views(inquiry: QueryContext, focus: Focus, count: int) -> list[FrameView]:
    phrase = focus.claim.phrase or inquiry.plan.text
    ranked = (await measure(inquiry.resources.models, [phrase])).rank(await kept_views(inquiry, phrase))
    return sorted((view for view, _ in ranked[:count]), key=lambda view: view.start)


async def why_not_seen(inquiry: QueryContext, focus: Focus) -> Result | None:
    """The answer where frames can be of no help."""
    if not await covered(inquiry.resources.store, inquiry.window, "sight"):
        return Result("There is no picture to tell that from.", known=False, confidence=DEFINITE)
    if not can_be_seen(inquiry, focus):
        return UNSEEABLE
    return None


async def answer_from_frames(inquiry: QueryContext, focus: Focus) -> Result:
    if refusal := await why_not_seen(inquiry, focus):
        return refusal
    if focus.sort in ("colour", "thing", "place", "manner") and inquiry.plan.want != "time":
        return UNSEEABLE if await is_abstract(inquiry, focus) else await _describe(inquiry, focus)
    if not focus.claim.phrase:
        return Result(NOT_SHOWN, known=False)
    found = await search(inquiry, focus.claim)
    runs = await showings(inquiry, focus.claim, found)
    return tell_showings(inquiry, focus, found, runs) if runs or not await is_abstract(inquiry, focus) else UNSEEABLE


def tell_showings(inquiry: QueryContext, focus: Focus, found: Search, runs: Sequence[FrameView]) -> Result:
    """`runs` are the times when the claim is on screen, earliest first."""
    claim, support = focus.claim, found.support
    if not (support and runs):
        return _tell_absence(inquiry, focus, found)
    lemmas = {token.lemma.lower() for token in inquiry.parse.tokens}
    runs = runs[-1:] if "last" in lemmas and focus.sort == "date" else runs[:1] if "first" in lemmas else runs
    when = "now" if inquiry.plan.now else tell_moments(inquiry, [(run.stream, run.start) for run in runs])
    finding = Result(
        sentence(f"{_named(claim)} can be seen {when}"),
        confidence=agreement(len(support.signals)),
        citations=tuple(run.cite(claim.phrase) for run in runs),
    )
    if focus.sort == "truth":
        value = not claim.denied
        return replace(finding, text=f"{'Yes' if value else 'No'}, {_named(claim)} can be seen {when}.", value=value)
    if inquiry.plan.want == "duration":
        seconds = sum(run.end - run.start for run in runs)
        return replace(finding, text=f"For about {tell_duration(seconds)}, starting {when}.", value=round(seconds, 1))
    if focus.sort == "count":
        return Result(f"{finding.text} I can't tell how many from the pictures.", known=False)
    return finding


def _tell_absence(inquiry: QueryContext, focus: Focus, found: Search) -> Result:
    claim, support = focus.claim, found.support
    if found.expired and (is_short(inquiry) or not any(view.kind == "clip frame" for view in found.views)):
        return _gone(found.expired)
    if not support or support.doubtful:
        return Result("The pictures don't settle that.", known=False)
    where = "now" if inquiry.plan.now else "in any frame"
    text = f"I don't see {_named(claim)} {where}."
    if focus.sort not in ("truth", "count") or inquiry.plan.want == "duration":
        return Result(text, known=False, confidence=DEFINITE)
    if found.lost:
        return Result(f"I can't be sure: I have no pictures of some of that time. {text}", False, expired=found.expired)
    signals = ("embedder" not in support.signals) + (support.chance is not None and len(support.signals) < 2)
    value: bool | int = claim.denied if focus.sort == "truth" else 0
    nearest = f"The closest match, at {tell_moment(inquiry, support.view.stream, support.view.start)}"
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


async def _describe(inquiry: QueryContext, focus: Focus) -> Result:
    subject, tracked = inquiry.plan.subject, await tracked_views(inquiry)
    if tracked and subject and (subject.ordinal or subject.name or inquiry.plan.anchor):
        # No picture shows who was third, so only the tracks can say whom to look at.
        return await find_detail(inquiry, focus, tracked) or UNCLEAR
    expired: tuple[StreamRange, ...] = ()
    sources = ["newest"] if inquiry.plan.now else ["clips", "memory"] if is_short(inquiry) else ["memory", "clips"]
    for source in sources:
        if source == "newest":
            views = await newest_views(inquiry)
        elif source == "clips":
            views, expired = await unkept_views(inquiry)
        else:
            views = await kept_views(inquiry, focus.claim.phrase or inquiry.plan.text)
        if fitting := await views_with_premise(inquiry, focus, views):
            return await find_detail(inquiry, focus, fitting) or UNCLEAR
        if tracked and len(focus.things) <= 1:
            return await find_detail(inquiry, focus, tracked) or UNCLEAR
    return _gone(expired) if expired else Result(NOT_SHOWN, known=False, confidence=DEFINITE)
