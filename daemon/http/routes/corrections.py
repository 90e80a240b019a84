"""Routes that put an entity right, and that list and undo such corrections."""

from datetime import UTC, datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field

from framelore.daemon.core.paging import MAX_PAGE, Page, Paged
from framelore.daemon.service import Service
from framelore.ingest.types.observations import Sighting
from framelore.memory.identity import corrections, undoing
from framelore.memory.identity.naming import crops_of
from framelore.memory.types.records import Entity
from framelore.query.types.references import FrameRef


class Naming(BaseModel):
    name: str = Field(min_length=1, max_length=corrections.MAX_NAME_LENGTH)


class Merging(BaseModel):
    into: str


class Splitting(BaseModel):
    sightings: list[str] = Field(min_length=1, max_length=MAX_PAGE)


class Corrected(BaseModel):
    id: str
    name: str
    taught_name: str | None


class CorrectionRow(BaseModel):
    kind: undoing.Kind
    id: str = Field(description="Of the entity, or of the sighting that was marked as wrong")
    text: str
    entity: str | None = Field(description="The entity that it bears on now")
    stream: str
    time: datetime = Field(description="When that was first seen")
    frame: str | None


def correction_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api")
    store = service.resources.store

    def corrected(entity: Entity) -> Corrected:
        service.watches.meanings.reconsider()
        return Corrected(id=entity.id, name=entity.name, taught_name=entity.taught_name)

    async def row(correction: undoing.Correction) -> CorrectionRow:
        subject, into = correction.subject, correction.into
        if isinstance(subject, Sighting):
            crops = (await crops_of(store, [subject], without=("vector", "appearance")))[subject.id]
            pictures, entity, text = [crop.picture for crop in crops[-1:]], None, f"Marked as no {subject.label}"
        else:
            pictures, entity = list(subject.pictures), (into or subject).id
            if into:
                text = f"Merged {subject.name} into {into.taught_name or into.name}"
            elif correction.kind == "name":
                text = f"Named {subject.name} “{subject.taught_name}”"
            else:
                text = f"Split off {subject.taught_name or subject.name}"
        return CorrectionRow(
            kind=correction.kind,
            id=subject.id,
            text=text,
            entity=entity,
            stream=subject.stream,
            time=datetime.fromtimestamp(subject.start, UTC),
            frame=service.resources.link_to(FrameRef(pictures[0])) if pictures else None,
        )

    @router.patch("/entities/{entity}")
    async def name(entity: str, body: Naming) -> Corrected:
        return corrected(await corrections.teach_name(store, entity, body.name))

    @router.post("/entities/{entity}/merge")
    async def merge(entity: str, body: Merging) -> Corrected:
        return corrected(await corrections.merge(store, entity, body.into))

    @router.post("/entities")
    async def split(body: Splitting) -> Corrected:
        """Make a new entity of these sightings."""
        return corrected(await corrections.split(store, body.sightings))

    @router.delete("/sightings/{sighting}", status_code=204)
    async def mark_wrong(sighting: str) -> None:
        await corrections.mark_wrong(store, sighting)
        service.watches.meanings.reconsider(only_named=True)

    @router.get("/corrections")
    async def listed(paging: Paged, entity: str | None = None) -> Page[CorrectionRow]:
        """Those that stand. `entity` is an id."""
        found = await undoing.corrections(store)
        page = paging.of([one for one in found if entity in (None, (one.into or one.subject).id)])
        return Page(items=[await row(one) for one in page.items], next=page.next)

    @router.delete("/corrections/{kind}/{id}", status_code=204)
    async def undo(kind: undoing.Kind, id: str) -> None:
        await undoing.undo(store, kind, id)
        service.watches.meanings.reconsider()

    return router
