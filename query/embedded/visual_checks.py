"""Verification by the small vision model (VLM): few calls, and none trusted unless another signal agrees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from framelore.ingest.types.observations import Sighting
from framelore.memory.types.records import Caption
from framelore.memory.types.text import stem, words_of
from framelore.query.tools.phrase_scorer import LEANS_TO_YES, LIKELY, PLAIN, SAYS_YES, measure
from framelore.query.tools.views import FrameView, close_ups, image_of, report
from framelore.query.types.context import QueryContext
from framelore.query.types.query import Claim

MAX_LOOKS = 4
"""Pictures for one question, whatever methods it goes through. Each takes seconds; asking again of one is cheap."""
FIRM_YES = 0.93
"""A yes this firm, with nothing to back it, is too much for a plain no."""
STRONG_LIFT = 12.0
"""So is a lift this high, where the vision model leans the same way."""
MAX_LIFT_DROP = 0.5
"""How much less lift a claim may have than its bare subject. A wrong detail lowers it; a right one adds."""
CLOSE_UP_LIKELY = 6.0
"""The best of several close-ups reaches LIKELY by chance too often."""
MAX_ANSWER_TOKENS = 16

SupportKind = Literal["embedder", "caption", "detector", "vision model"]


@dataclass(frozen=True)
class Support:
    """The support for a claim in one view."""

    view: FrameView
    lift: float
    signals: frozenset[SupportKind]
    plain: bool = False
    """The embedder is sure enough to stand alone."""
    chance: float | None = None
    """Of a yes, where the vision model was asked."""

    @property
    def shown(self) -> bool:
        # A caption comes from the vision model too, so the two are not independent.
        return self.plain or (len(self.signals) > 1 and bool(self.signals & {"embedder", "detector"}))

    @property
    def doubtful(self) -> bool:
        is_striking = "embedder" in self.signals and self.lift >= STRONG_LIFT
        return not self.shown and (self.chance or 0) >= (0.5 if is_striking else FIRM_YES)


async def ask_whether(
    context: QueryContext, view: FrameView, question: str, most_looks: int = MAX_LOOKS
) -> float | None:
    """The probability of a yes, or None where the budget of calls is spent or the picture is gone."""
    chance = await _look(context, view, question, False, most_looks)
    return None if chance is None else float(chance)


async def ask_open_question(context: QueryContext, view: FrameView, question: str) -> str | None:
    reply = await _look(context, view, question, True, MAX_LOOKS)
    return None if reply is None else str(reply)


async def _look(
    context: QueryContext, view: FrameView, question: str, open_ended: bool, most_looks: int
) -> str | float | None:
    key = ((view.ref, view.part), question)
    if key not in context.looks and len({key[0], *(picture for picture, _ in context.looks)}) <= most_looks:
        models, image = context.resources.models, await image_of(context, view)
        if image is None:
            return None
        reply: str | float
        if open_ended:
            reply = await models.describe([image], question, MAX_ANSWER_TOKENS)
        else:
            reply = round(await models.chance_of_yes(image, question), 3)
        context.looks[key] = reply
        report(context, "look", f"Asked the vision model “{question}” of a {view.kind}: {reply}", [view])
    return context.looks.get(key)


async def captions_of(context: QueryContext, view: FrameView) -> list[Caption]:
    moment = replace(context.window, streams=(view.stream,), since=view.start, until=view.start)
    captions = await context.resources.store.read(Caption, moment)
    return [caption for caption in captions if caption.start == view.start] or captions


def mentions(captions: Sequence[Caption], words: Sequence[str]) -> bool:
    wanted = {stem(word) for word in words}
    return bool(wanted) and any(wanted <= {stem(word) for word in words_of(caption.text)} for caption in captions)


def _stems(phrase: str) -> tuple[str, ...]:
    return tuple(map(stem, words_of(phrase)))


async def stored_support(context: QueryContext, claim: Claim, view: FrameView) -> Support:
    """From the view's vector, its caption and the sightings at its time. It costs no vision model call."""
    phrases = [claim.phrase, claim.subject or claim.phrase, claim.particular or claim.phrase]
    scorer = await measure(context.resources.models, phrases)
    lift, bare, particular = map(float, scorer.lifts([view])[0])
    signals: set[SupportKind] = set()
    if (
        min(lift, particular) >= (CLOSE_UP_LIKELY if view.kind == "close-up" else LIKELY)
        and lift >= bare - MAX_LIFT_DROP
    ):
        signals.add("embedder")
    if mentions(await captions_of(context, view), claim.words):
        signals.add("caption")
    moment = replace(context.window, streams=(view.stream,), since=view.start, until=view.start)
    labels = {_stems(sighting.label) for sighting in await context.resources.store.read(Sighting, moment)}
    if not claim.subject and _stems(claim.phrase) in labels:
        signals.add("detector")
    # Any car lifts "car crash", so only a single word stands alone.
    return Support(view, lift, frozenset(signals), plain=lift >= PLAIN and " " not in claim.phrase)


async def verify_with_vlm(context: QueryContext, claim: Claim, support: Support) -> Support:
    """Add the vision model's verdict. Where that stands alone, the embedder scores close-ups."""
    chance = await ask_whether(context, support.view, _question(claim))
    if chance is None or chance < (LEANS_TO_YES if claim.presumed else SAYS_YES):
        return replace(support, chance=chance)
    support = replace(support, signals=support.signals | {"vision model"}, chance=chance)
    if not support.shown:
        closer = [await stored_support(context, claim, part) for part in await close_ups(context, support.view)]
        if any("embedder" in one.signals for one in closer):
            return replace(support, signals=support.signals | {"embedder"})
    return support


async def weigh(context: QueryContext, claim: Claim, views: Sequence[FrameView], looks: int = 2) -> Support | None:
    """The best support for the claim among these views, or None where there are none."""
    ranked = (await measure(context.resources.models, [claim.phrase])).rank(views)
    supports = [await stored_support(context, claim, view) for view, _ in ranked[:MAX_LOOKS]]
    if shown := [support for support in supports if support.shown]:
        return max(shown, key=lambda support: len(support.signals))
    # The best view is verified in any case, since the embedder misses small things. Others need a signal.
    hopeful = [support for support in supports if support.signals] or supports[:1]
    # A crop lacks the surroundings that a claim may be about, so a whole frame comes second.
    frame = next((view for view, _ in ranked if view.kind != "crop"), None)
    if frame and hopeful[0].view.kind == "crop" and (whole := await stored_support(context, claim, frame)).signals:
        hopeful[1:] = [whole]
    looked = []
    for support in hopeful[:looks]:
        looked.append(await verify_with_vlm(context, claim, support))
        if looked[-1].shown:
            return looked[-1]
    return max(looked or supports, key=lambda support: support.chance or 0, default=None)


def _question(claim: Claim) -> str:
    # "The" takes the thing for granted, and the model's answer then says little.
    is_plural = (claim.subject or claim.phrase).endswith("s")
    article = claim.article if claim.article != "the" else "" if is_plural else "a"
    return f"Is there {f'{article} {claim.phrase}'.strip()} in this image?"
