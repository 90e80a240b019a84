"""Answers from frames: whether something is on screen, when, for how long, and what it is like."""

from collections.abc import Sequence

from framelore.query.embedded.details import find_detail, likely_views
from framelore.query.embedded.frame_search import (
    Search,
    is_short,
    matching_runs,
    search,
)
from framelore.query.tools.views import FrameView
from framelore.query.types.context import QueryContext, Result
from framelore.query.types.query import Claim, Focus
from framelore.query.types.sentences import sentence, tell_moment, tell_moments

UNSEEABLE = Result("That can't be told from single pictures.", known=False)
UNCLEAR = Result("I can't make that out.", known=False)


async def answer_from_frames(context: QueryContext, focus: Focus) -> Result:
    if (
        not ((focus.seeable and focus.claim.phrase) or (focus.seeable and focus.sort in ("thing", "place")))
        or focus.written
    ):
        return UNSEEABLE
    if focus.sort in ("colour", "thing", "place"):
        return await find_detail(context, focus, await likely_views(context, focus)) or UNCLEAR
    found = await search(context, focus.claim)
    runs = await matching_runs(context, focus.claim, found)
    return _tell_showings(context, focus, runs) if runs else _tell_absence(context, focus, found)


def _tell_showings(context: QueryContext, focus: Focus, runs: Sequence[FrameView]) -> Result:
    """`runs` are the times when the claim is on screen, earliest first."""
    claim = focus.claim
    runs = runs[-1:] if focus.end == "last" else runs[:1] if focus.end == "first" else runs
    when = "now" if context.query.now else tell_moments(context, [(run.stream, run.start) for run in runs])
    text, citations = f"{_named(claim)} can be seen {when}", tuple(run.cite(claim.phrase) for run in runs)
    if focus.sort == "count":
        return Result(
            f"I can't count that from the pictures. The closest moments are {when}.", False, citations=citations
        )
    if focus.sort == "date":
        return Result(sentence(text), citations=citations, route=_route(focus, "when"))
    text = f"{'No' if claim.denied else 'Yes'}, {text}."
    return Result(text, value=not claim.denied, citations=citations, route=_route(focus, "present"))


def _tell_absence(context: QueryContext, focus: Focus, found: Search) -> Result:
    claim, support = focus.claim, found.support
    if found.expired and (is_short(context) or not any(view.kind == "clip frame" for view in found.views)):
        text = "No kept frame shows that, and the video of that time is gone."
        return Result(text, known=False, expired=found.expired, final=True)
    if not support or support.doubtful or focus.sort != "truth":
        return Result("The pictures don't settle that.", known=False)
    text = f"I don't see {_named(claim)} {'now' if context.query.now else 'in any frame'}."
    if found.lost:
        return Result(
            f"I can't be sure: I have no pictures of some of that time. {text}",
            False,
            expired=found.expired,
            final=True,
        )
    nearest = f"The closest match, at {tell_moment(context, support.view.stream, support.view.start)}"
    return Result(
        f"{'Yes' if claim.denied else 'No'}, {text}",
        value=claim.denied,
        citations=(support.view.cite(nearest),),
        expired=found.expired,
        route=_route(focus, "absent"),
    )


def _route(focus: Focus, kind: str) -> str:
    """A thing that is only named is easier to find than what something does, or how it is."""
    return f"pictures.{kind if focus.is_plain else 'claim'}"


def _named(claim: Claim) -> str:
    return f"{claim.article} {claim.phrase}".strip()
