"""`explore`, after GraphVideoAgent: answer from a few frames, and let the graph pick more while confidence is low."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from framelore.memory.graph.graph import Graph, load_graph
from framelore.query.agent.prompt_items import (
    CONTEXT_SHARE,
    PromptItem,
    Verdict,
    ask_served,
    frame_items,
    frames_allowed,
    limits_of,
    to_result,
    tokens_allowed,
    verdict_instructions,
)
from framelore.query.embedded.details import find_detail, views_with_premise
from framelore.query.embedded.pictures import NOT_SHOWN, tell_showings, why_not_seen
from framelore.query.embedded.speech import listen
from framelore.query.grammar.focus import Focus, find_focus
from framelore.query.old.guesses import GuessedRelation, guess_relations
from framelore.query.old.recall import sentence_items
from framelore.query.tools.frame_search import Search, matching_runs
from framelore.query.tools.losses import find_losses, unless_lost
from framelore.query.tools.passages import find_passages
from framelore.query.tools.phrase_scorer import measure
from framelore.query.tools.views import FrameView, even_times, key_views, report
from framelore.query.tools.visual_checks import captions_of, weigh
from framelore.query.types.context import Citation, QueryContext, Result
from framelore.query.types.sentences import tell_time

FIRST_FRAMES, MORE_FRAMES, ROUNDS = 5, 3, 3
GRAPH_WEIGHT, VISUAL_WEIGHT, TEMPORAL_WEIGHT = 0.5, 0.3, 0.2
SUFFICIENT = 3
SEGMENT_SECONDS = 5.0
"""How far round a fact of the graph its segment reaches. The last round reaches further."""
WIDE_SEGMENT_SECONDS = 30.0
CANDIDATES = 64
"""Frames that are scored in full, of those best by the graph and of those best by their vectors."""

RELATIONS_INSTRUCTIONS = """\
The notes are a graph of entities, their relations and their states. In `relations`, list what the frames show that \
the graph lacks and that bears on the question: the frame's exhibit, a subject, a relation or state, and any object."""


class Exploration(Verdict):
    relations: list[GuessedRelation] = []


@dataclass(frozen=True)
class Judgement:
    result: Result
    level: int
    """1 is insufficient, 2 partial, 3 sufficient."""
    relations: tuple[tuple[Citation, GuessedRelation], ...] = ()
    served: bool = False


async def explore(context: QueryContext) -> Result:
    focus = find_focus(context.parse, context.plan.yes_no)
    graph = await load_graph(context.resources.store, context.window, guesses=True)
    frames = await key_views(context)
    losses = await find_losses(context, focus.spoken)
    chosen = even_frames(frames, FIRST_FRAMES)
    report(context, "explore", f"Round 1: {len(chosen)} even frames.", chosen)
    for number in range(1, ROUNDS + 1):
        last = number == ROUNDS or len(chosen) == len(frames)
        hops = 2 if number == ROUNDS else 1
        judgement = await _judge_served(context, graph, hops, chosen) or await judge(context, focus, chosen, last)
        judgement = replace(judgement, result=await unless_lost(context, judgement.result, losses))
        report(context, "explore", f"Confidence {judgement.level} of {SUFFICIENT}: {judgement.result.text}")
        if judgement.result.known:
            context.best_so_far = judgement.result
        graph = graph.with_records(await guess_relations(context, graph, judgement.relations, judgement.served))
        if last or judgement.level >= SUFFICIENT:
            break
        more = await _pick_frames(context, focus, graph, frames, chosen, wide=number + 1 == ROUNDS)
        report(context, "explore", f"Round {number + 1}: {len(more)} frames picked through the graph.", more)
        chosen = sorted([*chosen, *more], key=lambda view: view.start)
    return judgement.result


def even_frames(frames: Sequence[FrameView], count: int) -> list[FrameView]:
    """The key frames that stand at even times of what was watched."""
    if len(frames) <= count:
        return list(frames)
    ends = np.cumsum([frame.end - frame.start + 1e-3 for frame in frames])
    return [frames[index] for index in dict.fromkeys(np.searchsorted(ends, even_times(0, ends[-1], count)).tolist())]


def _subjects(context: QueryContext, graph: Graph) -> list[str]:
    return [entity.id for entity in graph.find(" ".join([context.plan.text, *(context.question.options or ())]))]


async def _pick_frames(
    context: QueryContext,
    focus: Focus,
    graph: Graph,
    frames: Sequence[FrameView],
    chosen: Sequence[FrameView],
    wide: bool,
) -> list[FrameView]:
    taken = set(chosen)
    left = [frame for frame in frames if frame not in taken]
    subjects = _subjects(context, graph)
    by_graph = graph_scores(graph, subjects, left, wide)
    visual = (await measure(context.resources.models, [focus.claim.phrase or context.plan.text])).lifts(left)[:, 0]
    by_sight = np.argsort(-visual, kind="stable")
    indexes = sorted({*np.lexsort((-visual, -by_graph))[:CANDIDATES].tolist(), *by_sight[:CANDIDATES].tolist()})
    temporal = [max((graph.coherence(one, left[index].start) for one in subjects), default=0) for index in indexes]
    scores = (
        GRAPH_WEIGHT * _scaled(by_graph)[indexes]
        + VISUAL_WEIGHT * _scaled(visual)[indexes]
        + TEMPORAL_WEIGHT * _scaled(np.array(temporal))
    )
    picked = [left[indexes[place]] for place in np.argsort(-scores, kind="stable")[:MORE_FRAMES]]
    # The graph knows only what was captioned or tracked, so the widest round also takes the best frame outside it.
    if wide and left[by_sight[0]] not in picked:
        picked[-1] = left[by_sight[0]]
    return picked


def graph_scores(graph: Graph, subjects: Sequence[str], frames: Sequence[FrameView], wide: bool) -> NDArray[np.float64]:
    """How many of the question's entities have a fact near each frame. The wide round adds neighbours, at half."""
    reach = WIDE_SEGMENT_SECONDS if wide else SEGMENT_SECONDS
    weights = {other: 0.5 for one in subjects for other in graph.neighbours(one) if wide} | dict.fromkeys(subjects, 1.0)
    starts, ends = np.array([frame.start for frame in frames]), np.array([frame.end for frame in frames])
    streams = np.array([frame.stream for frame in frames])
    # Twenty people in the graph are one "person" of the question.
    by_label: dict[str, NDArray[np.float64]] = {}
    for entity, weight in weights.items():
        label = graph.entities[entity].label if entity in graph.entities else entity
        scores = by_label.setdefault(label, np.zeros(len(frames)))
        for fact in (*graph.edges_of(entity), *graph.history(entity)):
            distance = np.maximum(0, np.maximum(fact.start - ends, starts - fact.end))
            np.maximum(scores, weight * (streams == fact.stream) * np.maximum(0, 1 - distance / reach), out=scores)
    return sum(by_label.values(), np.zeros(len(frames)))


def _scaled(scores: NDArray[np.floating]) -> NDArray[np.floating]:
    return (scores - scores.min()) / (np.ptp(scores) or 1)


async def _judge_served(
    context: QueryContext, graph: Graph, hops: int, chosen: Sequence[FrameView]
) -> Judgement | None:
    if not limits_of(context):
        return None
    subjects = _subjects(context, graph)
    subgraph = graph.around(subjects, hops) if subjects else graph
    notes = subgraph.as_text(partial(tell_time, context), tokens_allowed(context, CONTEXT_SHARE))
    prompt_items = sentence_items((await find_passages(context, context.plan.text))[:1])
    for caption in {c.id: c for view in chosen for c in await captions_of(context, view)}.values():
        citation = Citation(caption.stream, caption.start, caption.end, "caption", caption.text, caption.picture)
        prompt_items.append(PromptItem(citation))
    phrase = await measure(context.resources.models, [context.plan.text])
    shown = [view for view, _ in phrase.rank(chosen)[: frames_allowed(context, len(chosen))]]
    prompt_items = sorted(
        [*prompt_items, *await frame_items(context, "explore", shown)], key=lambda e: e.citation.start
    )
    instructions = f"{verdict_instructions(context)} {RELATIONS_INSTRUCTIONS}"
    reply = await ask_served(context, instructions, notes, prompt_items, Exploration)
    if reply is None:
        return None
    placed = [
        (prompt_items[one.exhibit].citation, one) for one in reply.relations if 0 <= one.exhibit < len(prompt_items)
    ]
    return Judgement(to_result(context, reply, prompt_items), reply.confidence, tuple(placed), served=True)


async def judge(context: QueryContext, focus: Focus, views: Sequence[FrameView], last: bool) -> Judgement:
    """Embedded, the level is the number of signals that agree. An absence is never sure while frames are left."""
    if refusal := await why_not_seen(context, focus):
        said = await listen(context)
        return Judgement(said if said.known else refusal, SUFFICIENT)
    if focus.sort in ("colour", "thing", "place", "manner"):
        fitting = await views_with_premise(context, focus, views)
        # The looks are few, so a second view is tried only when no better one can come.
        detail = await find_detail(context, focus, fitting if last else fitting[:1])
        if detail is None:
            return Judgement(Result(NOT_SHOWN, known=False), 1)
        relation = GuessedRelation(exhibit=0, subject=focus.claim.phrase, relation=detail.citations[0].text)
        return Judgement(detail, SUFFICIENT if detail.confidence > 0.8 else 2, ((detail.citations[0], relation),))
    claim = focus.claim
    support = await weigh(context, claim, views, looks=2 if last else 0) if claim.phrase else None
    found = Search(support, tuple(views))
    runs = await matching_runs(context, claim, found)
    result = tell_showings(context, focus, found, runs)
    if not (support and runs):
        return Judgement(result if last else replace(result, known=False, confidence=0), 1)
    # A moment is sure only once the frames round it have been tried too.
    level = min(len(support.signals) + support.plain, SUFFICIENT if focus.sort == "truth" else 2)
    relation = GuessedRelation(exhibit=0, subject=claim.subject or claim.phrase, relation=claim.phrase)
    return Judgement(result, level, ((support.view.cite(claim.phrase), relation),))
