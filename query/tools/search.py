"""The tools that find where to look: `search`, `episodes` and `graph`."""

import asyncio
from dataclasses import replace
from itertools import chain, groupby, zip_longest
from typing import Annotated, Literal, Self

from pydantic import Base64Bytes, Field, model_validator

from framelore.config.errors import InputError
from framelore.ingest.types.images import from_jpeg
from framelore.ingest.types.observations import Activity, Crop, KeyFrame, Record, ScreenText, Utterance, record_id
from framelore.memory.graph.graph import ORIGINS, Fact, load_graph_of
from framelore.memory.incidents.incidents import skim_incidents
from framelore.memory.prompt_context import episodes_of
from framelore.memory.search.search import search_pictures, search_text
from framelore.memory.types.hits import Hit
from framelore.memory.types.records import Caption, Digest, Entity, Episode, Reflection
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import appearances_of, by_sighting
from framelore.memory.views.excerpt import name_of
from framelore.query.tools.calls import Item, Paged, ToolResult
from framelore.query.tools.frames import PER_SHEET
from framelore.query.tools.incidents import judge, tell
from framelore.query.tools.retrieval import apart, rank_talk
from framelore.query.tools.views import FrameView, image_of, to_view
from framelore.query.types.context import Scope
from framelore.query.types.messages import ShortText, Text
from framelore.query.types.query import Topic

MAX_RANKED = 200
"""Nothing this far down is worth reading, and reranking costs time for each result."""
MAX_PICTURED = 16
LONG_TALK = 60
"""Utterances. Of fewer, each is a result of its own."""

Source = Literal["episode", "speech", "screen_text", "caption", "activity", "frame"]
WORDS: dict[Source, type[Record]] = {
    "episode": Episode, "speech": Utterance, "screen_text": ScreenText, "caption": Caption, "activity": Activity,
}  # fmt: skip
KINDS: dict[type[Record], str] = {kind: name for name, kind in WORDS.items()}


class Search(Paged):
    """The moments most like a phrase, best first. All may be poor. Describe a picture plainly, in English."""

    query: Text | None = None
    picture: Annotated[Base64Bytes | None, Field(json_schema_extra={"for_programs": True})] = None
    """In place of `query`: a JPEG in Base64."""
    kinds: list[Source] = ["episode", "speech", "screen_text", "activity", "frame"]

    @model_validator(mode="after")
    def _check_sought(self) -> Self:
        if (self.query is None) == (self.picture is None):
            raise ValueError("give either query or picture")
        return self


async def search(scope: Scope, asked: Search) -> ToolResult:
    hits = await find_hits(scope, asked, min(asked.cursor + asked.limit + 1, MAX_RANKED), in_passages=True)
    page = hits[asked.cursor : asked.cursor + asked.limit]
    items = [await _hit_item(scope, hit, index < MAX_PICTURED) for index, hit in enumerate(page)]
    more = asked.cursor + asked.limit if len(hits) > asked.cursor + asked.limit else None
    return ToolResult(items, per_picture=PER_SHEET, next=more)


async def find_hits(scope: Scope, asked: Search, count: int, in_passages: bool = False) -> list[Hit]:
    """With `in_passages`, long talk is found by its chapters, and in windows of whole sentences."""
    store, models, window = scope.store, scope.models, scope.window
    talk = (
        await _passage_hits(scope, asked.query, count)
        if in_passages and asked.query and "speech" in asked.kinds
        else []
    )
    kinds = [kind for name, kind in WORDS.items() if name in asked.kinds and not (talk and kind is Utterance)]
    words = await search_text(store, models, asked.query, window, count, kinds) if asked.query and kinds else []
    example = await asyncio.to_thread(from_jpeg, asked.picture) if asked.picture else None
    sought = asked.query or "" if example is None else example
    pictures = await search_pictures(store, models, sought, window, count) if "frame" in asked.kinds else []
    # The kinds of score can't be compared, so the lists are interleaved.
    found: dict[str, Hit] = {}
    for hit in filter(None, chain.from_iterable(zip_longest(talk, words, pictures))):
        found.setdefault(hit.record.id, hit)
    return list(found.values())[:count]


async def _passage_hits(scope: Scope, text: str, count: int) -> list[Hit]:
    if len(await scope.store.latest(Utterance, scope.window, LONG_TALK)) < LONG_TALK:
        return []
    ranking = await rank_talk(scope, Topic(text, text, opening=text, breadth="passage"))
    hits = []
    for stretch in apart(ranking.stretches, count):
        own = stretch.passage
        turns = groupby(stretch.sentences, lambda sentence: sentence.speaker)
        said = " ".join((f"{who}: " if who else "") + " ".join(one.text for one in turn) for who, turn in turns)
        key = record_id(Utterance, own.stream, own.start, "passage")
        record = Utterance(
            id=key, stream=own.stream, start=own.start, end=own.end, text=said, words=own.words, language=own.language
        )
        hits.append(Hit.of(record, stretch.score))
    return hits


async def _hit_item(scope: Scope, hit: Hit, pictured: bool) -> Item:
    record = hit.record
    item = Item.of(replace(record, text=hit.text), KINDS.get(type(record), "frame"), **_doubted(record))
    if isinstance(record, Crop):
        whose = await by_sighting(scope.store, [record.sighting], scope.window)
        text = f"crop of {name_of(whose[0])}" if whose else "crop"
        item = replace(item, citation=replace(item.citation, text=text))
    if pictured and isinstance(record, Crop | KeyFrame):
        return replace(item, image=await image_of(scope, to_view(record)))
    if pictured and isinstance(record, Activity) and record.picture and record.path:
        view = FrameView(record.stream, record.start, record.end, "crop", record.picture, box=record.path[0].box)
        return replace(item, image=await image_of(scope, view))
    return item


def _doubted(record: Record) -> dict[str, bool]:
    return {"unconfirmed": isinstance(record, Caption) and record.made_by != "served"}


class Episodes(Paged):
    """The memory in brief, to go down through. It may be wrong: use it to choose where to look."""

    level: Literal["day", "hour", "episode", "incident"] = "episode"
    """incident: a camera's log of who came and went, with what is unusual there."""


async def episodes(scope: Scope, asked: Episodes) -> ToolResult:
    store, window = scope.store, scope.window
    if asked.level == "incident":
        incidents = await skim_incidents(store, window)
        told = await tell(scope.resources, await judge(scope.resources, asked.page(incidents)), window.at)
        return ToolResult([Item(one.id, one.citation, one.facts) for one in told], len(incidents))
    if asked.level != "episode":
        digests = [one for one in await store.read(Digest, window) if one.period == asked.level]
        return ToolResult([Item.of(one, "digest", counts=one.counts) for one in asked.page(digests)], len(digests))
    found = await episodes_of(store, window)
    notes = await store.skim(Reflection, window, without=("vector",))
    items = []
    for one in asked.page(found):
        derived = [note.text for note in notes if note.stream == one.stream and one.start <= note.start <= one.end]
        items.append(Item.of(one, "episode", title=one.title, role=one.role, derived=derived[-3:]))
    return ToolResult(items, len(found))


class Neighbours(Paged):
    """The sightings, relations and states of one person or thing."""

    name: ShortText


async def graph(scope: Scope, asked: Neighbours) -> ToolResult:
    store, window = scope.store, scope.window
    known = await store.skim(Entity, Window(window.streams, at=window.at), without=("vector", "sources", "pictures"))
    known, wanted = [one for one in known if not one.guessed], asked.name.casefold()
    own = [
        one for one in known if wanted in (one.id.casefold(), one.name.casefold(), (one.taught_name or "").casefold())
    ]
    if not own:
        raise InputError(f"name: nothing is called {asked.name[:80]!r} here. The tool tracks gives names.")
    ids = {one.merged_into or one.id for one in own}
    seen = await appearances_of(store, ids, window)
    around = await load_graph_of(store, window, ids, [one.sighting.id for one in seen])
    # A track's states repeat its edges.
    facts: list[Fact] = [fact for key in ids for fact in around.edges_of(key)]
    facts += [state for key in ids for state in around.history(key) if state.origin != "track"]
    items = [Item.of(replace(one.sighting, text=name_of(one)), "sighting") for one in seen]
    items += [Item.of(fact, "relation", source=ORIGINS[fact.origin]) for fact in facts]
    items.sort(key=lambda item: item.citation.start)
    neighbours = {around.entities[other] for key in ids for other in around.neighbours(key) if other in around.entities}
    return ToolResult(
        asked.page(items), len(items), {"neighbours": sorted(e.taught_name or e.name for e in neighbours)}
    )
