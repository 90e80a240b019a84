"""The steps of a sweep with no language model: stored vectors and words are mapped, and a few looks probe them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from framelore.query.focus import Focus
from framelore.query.glimpses import SEAM_SECONDS
from framelore.query.inquiry import Finding, Inquiry
from framelore.query.likeness import LIKELY, PLAIN, measure
from framelore.query.looking import can_be_seen
from framelore.query.passages import find_passages
from framelore.query.recall import answer_embedded
from framelore.query.remarks import rank_remarks
from framelore.query.sentences import tell_duration, tell_moments, tell_times
from framelore.query.sweep_steps import Mark, Operation, Probe, Reduction, Shot, Span
from framelore.query.views import View, vectors_of
from framelore.query.witness import Support, agreement, look_into, stored_support

SAME_SIGHT = 0.88
"""Cosine at which two key frames show the same sort of moment, so that one look speaks for both."""
NEAR_BEST_LIFT = 3.0
"""A kind of frame further below the best is a distractor. Wider finds odd angles, and more lookalikes."""
RECURRING = frozenset(("time", "often", "every", "each", "occasion", "all"))


@dataclass
class _Kind:
    """Marked key frames that look alike."""

    leader: View
    marks: list[Mark] = field(default_factory=list)
    support: Support | None = None

    @property
    def lift(self) -> float:
        return float(np.mean([mark.lift for mark in self.marks]))


class EmbeddedSweep:
    def __init__(self, inquiry: Inquiry, focus: Focus) -> None:
        self._inquiry, self._focus = inquiry, focus
        self._kinds: dict[Mark, _Kind] = {}

    async def map(self, shots: Sequence[Shot]) -> list[Mark]:
        inquiry, focus = self._inquiry, self._focus
        views = [view for shot in shots for view in shot.views]
        if not focus.terms:
            return []
        if focus.spoken:
            sentences = [sentence for shot in shots for sentence in shot.sentences]
            remarks = await rank_remarks(inquiry.resources.models, sentences, focus.topic, focus.terms)
            return [Mark(one.sentence.cite(), 5 if one.share == 1 else 3) for one in remarks if one.on_topic]
        if not can_be_seen(inquiry, focus):
            return []
        ranked = (await measure(inquiry.resources.models, [focus.claim.phrase])).rank(views)
        return [
            Mark(view.cite(focus.claim.phrase), _confidence(lift), view=view, lift=lift)
            for view, lift in ranked
            if lift >= LIKELY
        ]

    async def reduce(self, marks: Sequence[Mark]) -> Reduction:
        """Frames are judged by kind, which evens out the noise of single ones. Marks that touch are one span."""
        kinds = _sort_into_kinds([mark for mark in marks if mark.view])
        best = max((kind.lift for kind in kinds), default=0)
        self._kinds = {mark: kind for kind in kinds if kind.lift >= best - NEAR_BEST_LIFT for mark in kind.marks}
        spans: list[Span] = []
        kept = [mark for mark in marks if mark in self._kinds or not mark.view]
        for mark in sorted(kept, key=lambda mark: (mark.citation.stream, mark.citation.start)):
            last, cited = spans[-1].citation if spans else None, mark.citation
            if (
                last
                and cited.kind != "speech"
                and last.stream == cited.stream
                and cited.start <= last.end + SEAM_SECONDS
            ):
                spans[-1] = Span((*spans[-1].marks, mark))
            else:
                spans.append(Span((mark,)))
        return Reduction(self._operation(), tuple(sorted(spans, key=lambda span: span.citation.start)))

    def _operation(self) -> Operation:
        if self._inquiry.plan.want in ("count", "duration"):
            return "sum"
        return "merge" if self._inquiry.plan.want == "list" or self._recurring() else "select"

    def _recurring(self) -> bool:
        return any(token.lemma.lower() in RECURRING for token in self._inquiry.parse.tokens)

    async def probe(self, span: Span) -> Probe:
        """Each kind of frame is looked into once, and that holds for all of its spans."""
        kinds = [self._kinds[mark] for mark in span.marks if mark in self._kinds]
        if not kinds:
            return Probe(span, 1)
        kind, claim = max(kinds, key=lambda kind: kind.lift), self._focus.claim
        if kind.support is None:
            support = await stored_support(self._inquiry, claim, kind.leader)
            kind.support = support if len(support.signals) > 1 else await look_into(self._inquiry, claim, support)
        support = kind.support
        unseen_but_plain = support.chance is None and "embedder" in support.signals and support.lift >= PLAIN
        return Probe(span, int(support.shown or unseen_but_plain), signals=len(support.signals))

    async def conclude(self, reduction: Reduction, probes: Sequence[Probe]) -> Finding:
        inquiry, focus = self._inquiry, self._focus
        counts_things = focus.sort == "count" and not self._recurring() and not focus.claim.subject
        searchable = focus.terms and (focus.spoken or can_be_seen(inquiry, focus))
        if searchable and not counts_things and (reduction.operation != "select" or focus.sort == "date"):
            return self.tell(reduction, probes)
        # What is not a matter of spans is read or looked at as in `recall`.
        return await answer_embedded(inquiry, focus, await find_passages(inquiry, inquiry.plan.text))

    def tell(self, reduction: Reduction, probes: Sequence[Probe]) -> Finding:
        inquiry, held = self._inquiry, [probe for probe in probes if probe.count]
        verb = "said" if self._focus.spoken else "seen"
        if not held:
            counting = inquiry.plan.want == "count"
            return Finding(f"That was never {verb}.", known=counting, value=0 if counting else None, confidence=0.5)
        citations = [probe.span.citation for probe in held]
        when = tell_moments(inquiry, [(citation.stream, citation.start) for citation in citations])
        count, seconds = sum(probe.count for probe in held), sum(one.end - one.start for one in citations)
        finding = Finding(
            f"It was {verb} {tell_times(count)}, {when}.",
            known=reduction.operation != "select" or self._focus.sort == "date",
            confidence=agreement(min(probe.signals for probe in held)),
            citations=tuple(citations[::-1] if "last" in inquiry.plan.text.lower().split() else citations),
            rows=[
                {
                    "stream": one.stream,
                    "time": tell_moments(inquiry, [(one.stream, one.start)])[3:],
                    "seconds": round(one.end - one.start, 1),
                    "text": one.text,
                }
                for one in citations
            ],
        )
        if inquiry.plan.want == "duration":
            return replace(finding, text=f"{finding.text} In all, {tell_duration(seconds)}.", value=round(seconds, 1))
        return replace(finding, value=count if inquiry.plan.want == "count" else None)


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
