"""The steps of a sweep with no language model: stored vectors and words are mapped, and a few looks probe them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from framelore.memory.views.coverage import covered
from framelore.query.embedded.pictures import DEFINITE
from framelore.query.embedded.visit_descriptions import name_of
from framelore.query.grammar.focus import Focus
from framelore.query.grammar.visibility import can_be_seen
from framelore.query.old.compute import is_measurable
from framelore.query.old.recall import answer_embedded
from framelore.query.old.sweep_steps import Mark, Operation, Probe, Reduction, Shot, SweepSpan
from framelore.query.tools.coverage import CannotTell
from framelore.query.tools.frame_search import ADJACENT_SECONDS
from framelore.query.tools.passages import find_passages
from framelore.query.tools.phrase_scorer import LIKELY, PLAIN, measure
from framelore.query.tools.selection import select
from framelore.query.tools.topic_search import rank_sentences
from framelore.query.tools.views import FrameView, vectors_of
from framelore.query.tools.visual_checks import Support, agreement, stored_support, verify_with_vlm
from framelore.query.types.context import Citation, QueryContext, Result
from framelore.query.types.plan import Plan
from framelore.query.types.sentences import tell_duration, tell_moments, tell_times

SAME_SIGHT = 0.88
"""Cosine at which two key frames show the same sort of moment, so that one look speaks for both."""
NEAR_BEST_LIFT = 3.0
"""A kind of frame further below the best is a distractor. Wider finds odd angles, and more lookalikes."""
SAYS_NO = 0.45
"""The vision model leans to yes, so a chance below this overrules even a plain likeness."""
RECURRING = frozenset(("time", "often", "every", "each", "occasion", "all"))


@dataclass(eq=False)
class _Kind:
    """Marked key frames that look alike."""

    leader: FrameView
    marks: list[Mark] = field(default_factory=list)
    support: Support | None = None
    holds: bool = False

    @property
    def lift(self) -> float:
        return float(np.mean([mark.lift for mark in self.marks]))


class EmbeddedSweep:
    def __init__(self, context: QueryContext, focus: Focus) -> None:
        self._context = context
        # "How often" reads as a manner.
        self._focus = replace(focus, sort="count") if context.plan.want == "count" else focus
        self._kinds: dict[Mark, _Kind] = {}
        self._has_frames = False

    async def map_sightings(self) -> list[Mark]:
        """Tracks tell apart two things at once and one right after another, which key frames can't."""
        plan = self._context.plan
        if not (plan.subject and is_measurable(plan) and _is_about_visits(plan)):
            return []
        try:
            visits = await select(self._context, plan.subject)
        except CannotTell:
            return []
        since = self._context.window.since
        # After the visit that an ordinal picks come that individual's others.
        visits = visits[:1] if plan.subject.ordinal and plan.want != "count" else visits
        return [Mark(Citation(v.stream, max(v.start, since), v.end, "sighting", name_of(v)), 5) for v in visits]

    async def map(self, shots: Sequence[Shot]) -> list[Mark]:
        context, focus = self._context, self._focus
        views = [view for shot in shots for view in shot.views]
        if not focus.terms:
            return []
        if focus.spoken:
            sentences = [sentence for shot in shots for sentence in shot.sentences]
            remarks = await rank_sentences(context.resources.models, sentences, focus.topic, focus.terms)
            return [Mark(one.sentence.cite(), 5 if one.share == 1 else 3) for one in remarks if one.on_topic]
        if not (views and can_be_seen(context, focus)):
            return []
        self._has_frames = True
        ranked = (await measure(context.resources.models, [focus.claim.phrase])).rank(views)
        return [
            Mark(view.cite(focus.claim.phrase), _confidence(lift), view=view, lift=lift)
            for view, lift in ranked
            if lift >= LIKELY
        ]

    async def reduce(self, marks: Sequence[Mark]) -> Reduction:
        """Frames are judged by kind, which evens out the noise of single ones. A span is a run of one kind."""
        kinds = _sort_into_kinds([mark for mark in marks if mark.view])
        best = max((kind.lift for kind in kinds), default=0)
        self._kinds = {mark: kind for kind in kinds if kind.lift >= best - NEAR_BEST_LIFT for mark in kind.marks}
        spans: list[SweepSpan] = []
        kept = [mark for mark in marks if mark in self._kinds or not mark.view]
        for span in sorted((SweepSpan((mark,)) for mark in kept), key=_place):
            if spans and _touch(spans[-1], span) and self._kind_of(spans[-1]) is self._kind_of(span):
                spans[-1] = SweepSpan(spans[-1].marks + span.marks)
            else:
                spans.append(span)
        return Reduction(self._operation(), tuple(sorted(spans, key=lambda span: span.citation.start)))

    def _kind_of(self, span: SweepSpan) -> _Kind | None:
        return self._kinds.get(span.marks[0])

    def _operation(self) -> Operation:
        if self._context.plan.want in ("count", "duration"):
            return "sum"
        return "merge" if self._context.plan.want == "list" or self._recurring() else "select"

    def _recurring(self) -> bool:
        return any(token.lemma.lower() in RECURRING for token in self._context.parse.tokens)

    async def probe(self, span: SweepSpan) -> Probe:
        """Each kind of frame is looked into once, and that holds for all of its spans."""
        kind = self._kind_of(span)
        if kind is None:
            return Probe(span, 1, signals=2 if span.citation.kind == "sighting" else 1)
        if kind.support is None:
            await self._judge_kinds()
        assert kind.support
        return Probe(span, int(kind.holds), signals=len(kind.support.signals))

    async def _judge_kinds(self) -> None:
        """The looks go to the kinds that weigh most in a count. One that gets none follows the nearest that did."""
        context, claim = self._context, self._focus.claim
        judged: list[_Kind] = []
        for kind in sorted(dict.fromkeys(self._kinds.values()), key=lambda kind: (-len(kind.marks), -kind.lift)):
            support = await stored_support(context, claim, kind.leader)
            kind.support = support = (
                support if len(support.signals) > 1 else await verify_with_vlm(context, claim, support)
            )
            if support.chance is not None or len(support.signals) > 1:
                kind.holds = support.shown and (support.chance is None or support.chance >= SAYS_NO)
                judged.append(kind)
            elif judged and "embedder" in support.signals and support.lift >= PLAIN:
                cosines = vectors_of([other.leader for other in judged]) @ vectors_of([kind.leader])[0]
                kind.holds = judged[int(cosines.argmax())].holds
            else:
                kind.holds = support.shown

    async def conclude(self, reduction: Reduction, probes: Sequence[Probe]) -> Result:
        context, focus = self._context, self._focus
        counts_things = focus.sort == "count" and not self._recurring() and not focus.claim.subject
        heard = focus.spoken and focus.terms and await covered(context.resources.store, context.window, "hearing")
        by_spans = (heard or self._has_frames or probes) and (reduction.operation != "select" or focus.sort == "date")
        if (by_spans and not counts_things) or any(probe.span.citation.kind == "sighting" for probe in probes):
            return self.tell(reduction, probes)
        # What is not a matter of spans is read or looked at as in `recall`.
        return await answer_embedded(context, focus, await find_passages(context, context.plan.text))

    def tell(self, reduction: Reduction, probes: Sequence[Probe]) -> Result:
        context, held = self._context, _join([probe for probe in probes if probe.count])
        verb = "said" if self._focus.spoken else "seen"
        if not held and any(mark.lift >= PLAIN for mark in self._kinds):
            return Result("The pictures don't settle that.", known=False, confidence=DEFINITE)
        if not held:
            counting = context.plan.want == "count"
            return Result(f"That was never {verb}.", known=counting, value=0 if counting else None, confidence=0.5)
        citations = [probe.span.citation for probe in held]
        when = tell_moments(context, [(citation.stream, citation.start) for citation in citations])
        count, seconds = sum(probe.count for probe in held), sum(one.end - one.start for one in citations)
        result = Result(
            f"It was {verb} {tell_times(count)}, {when}.",
            known=reduction.operation != "select" or self._focus.sort == "date" or context.plan.want == "time",
            confidence=agreement(min(probe.signals for probe in held)),
            citations=tuple(citations[::-1] if "last" in context.plan.text.lower().split() else citations),
            rows=[
                {
                    "stream": one.stream,
                    "time": tell_moments(context, [(one.stream, one.start)])[3:],
                    "seconds": round(one.end - one.start, 1),
                    "text": one.text,
                }
                for one in citations
            ],
        )
        if context.plan.want == "duration":
            return replace(result, text=f"{result.text} In all, {tell_duration(seconds)}.", value=round(seconds, 1))
        return replace(result, value=count if context.plan.want == "count" else None)


def _is_about_visits(plan: Plan) -> bool:
    """Whether a sum or a list of one subject's sightings is the whole answer."""
    if plan.others or plan.negated or plan.mentions or plan.now or plan.extreme or plan.event == "leave":
        return False
    if plan.want == "count":
        return plan.unit == "sightings" or (plan.unit is None and plan.event == "move")
    return plan.want in ("time", "duration", "list")


def _place(span: SweepSpan) -> tuple[str, float]:
    return span.citation.stream, span.citation.start


def _touch(earlier: SweepSpan, later: SweepSpan) -> bool:
    """Only key frames run on into one another. Two remarks or two sightings are two."""
    first, second = earlier.citation, later.citation
    both_seen = bool(earlier.marks[0].view and later.marks[0].view)
    return both_seen and first.stream == second.stream and second.start <= first.end + ADJACENT_SECONDS


def _join(probes: Sequence[Probe]) -> list[Probe]:
    """A thing that changes its looks while it stays in view occurs once."""
    joined: list[Probe] = []
    for probe in sorted(probes, key=lambda probe: _place(probe.span)):
        if joined and _touch((last := joined[-1]).span, probe.span):
            span = SweepSpan(last.span.marks + probe.span.marks)
            joined[-1] = Probe(span, last.count + probe.count - 1, signals=max(last.signals, probe.signals))
        else:
            joined.append(probe)
    return sorted(joined, key=lambda probe: probe.span.citation.start)


def _confidence(lift: float) -> int:
    """1 at LIKELY, 4 at PLAIN."""
    return min(5, 1 + int(3 * (lift - LIKELY) / (PLAIN - LIKELY)))


def _sort_into_kinds(marks: Sequence[Mark]) -> list[_Kind]:
    """Best first, each frame joins the kind whose leader it is most like, or leads a new one."""
    kinds: list[_Kind] = []
    leaders = np.zeros((0, 0), np.float32)
    for mark in sorted(marks, key=lambda mark: -mark.lift):
        assert mark.view
        cosines = leaders @ vectors_of([mark.view])[0] if kinds else np.zeros(1)
        if cosines.max() >= SAME_SIGHT:
            kinds[int(cosines.argmax())].marks.append(mark)
        else:
            kinds.append(_Kind(mark.view, [mark]))
            leaders = vectors_of([kind.leader for kind in kinds])
    return kinds
