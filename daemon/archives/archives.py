"""Makes the archives. None is kept: each file is made in the temporary folder, sent, and deleted."""

import asyncio
import tempfile
import threading
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import av
import structlog

from framelore.config.errors import FrameloreError, InputError, NotFound
from framelore.daemon.archives.manifest import Labels, Manifest, Preview, SavedFile, SavedHit, Span, gaps_of
from framelore.daemon.archives.packing import ZipStream
from framelore.daemon.archives.selection import ArchiveRequest, Selection, select
from framelore.ingest.buffer.clip_files import ClipFile, Cut, cuts_of, write_file
from framelore.ingest.types.intervals import IntervalSet
from framelore.memory.store.disk_space import is_disk_full, needing_room
from framelore.models.skills import Image
from framelore.query.types.context import Resources
from framelore.query.types.messages import Evidence

log = structlog.get_logger()

MAX_HOURS = 25
"""Of footage in one archive. A day may have as many."""
MAX_AT_ONCE = 4
"""They take turns on one thread, and each holds a file in the temporary folder."""
MANIFEST, CHECKSUMS = "manifest.json", "SHA256SUMS"
QUOTED = ("speech", "screen_text")


@dataclass(frozen=True)
class Archive:
    selection: Selection
    preview: Preview


class Archives:
    def __init__(self, resources: Resources, clock: Callable[[], float]) -> None:
        self._resources = resources
        self._clock = clock
        self._under_way = 0
        # Not the clips' own thread, or the player and the second look would wait for minutes.
        self._thread = ThreadPoolExecutor(1, "archives")

    async def plan(self, request: ArchiveRequest, example: Image | None = None) -> Archive:
        """Raises whatever would keep it from being saved."""
        self._require_turn()
        selection = await select(self._resources, request, example, self._clock())
        if selection.search and not selection.hits:
            raise NotFound("The search found nothing.")
        held = await asyncio.to_thread(self._held, selection)
        if not (seconds := sum(own.seconds for own in held.values())):
            raise NotFound("There is no footage of that time, or none any more.")
        if seconds > MAX_HOURS * 3600:
            raise InputError(f"That is {seconds / 3600:.0f} hours of footage. At most {MAX_HOURS} are saved at once.")
        labels = Labels(self._resources.settings, selection.extents)
        start, stream = min((next(iter(own))[0], name) for name, own in held.items() if own)
        preview = Preview(
            name=labels.stem(stream, start) + "_and_others" * (sum(map(bool, held.values())) > 1),
            seconds=round(seconds, 3),
            ranges=[labels.span(name, *span) for name, own in selection.ranges.items() for span in own],
            hits=len(selection.hits),
            gaps=await gaps_of(self._resources, selection, held),
        )
        return Archive(selection, preview)

    async def content(self, archive: Archive) -> AsyncGenerator[bytes]:
        """An error ends it before its index, so that no unpacker takes it for whole."""
        self._require_turn()
        self._under_way += 1
        try:
            packer = _Packer(self._resources, archive, self._clock())
            async with aclosing(self._drawn(packer.clips(), packer.stop)) as chunks:
                async for chunk in chunks:
                    yield chunk
            manifest = await packer.manifest()
            yield await asyncio.get_running_loop().run_in_executor(self._thread, packer.finish, manifest)
        finally:
            self._under_way -= 1

    async def _drawn(self, chunks: Generator[bytes], stop: threading.Event) -> AsyncGenerator[bytes]:
        loop = asyncio.get_running_loop()
        try:
            while (chunk := await loop.run_in_executor(self._thread, next, chunks, None)) is not None:
                yield chunk
        finally:
            stop.set()
            self._thread.submit(chunks.close)

    def _require_turn(self) -> None:
        if self._under_way >= MAX_AT_ONCE:
            raise FrameloreError(f"{MAX_AT_ONCE} downloads of footage are under way, which is the most. Wait for one.")

    def _held(self, selection: Selection) -> dict[str, IntervalSet]:
        return {
            stream: IntervalSet(
                (max(piece.start, source.start), min(piece.end, source.end))
                for span in ranges
                for source in self._resources.footage.sources(stream, *span)
                for piece in source.pieces
            )
            for stream, ranges in selection.ranges.items()
        }


class _Packer:
    def __init__(self, resources: Resources, archive: Archive, now: float) -> None:
        self.stop = threading.Event()
        self._resources = resources
        self._selection, self._preview = archive.selection, archive.preview
        self._labels = Labels(resources.settings, archive.selection.extents)
        self._made_at = self._labels.clock(now)
        self._zip = ZipStream(self._made_at)
        self._files: list[tuple[SavedFile, ClipFile]] = []

    def clips(self) -> Generator[bytes]:
        """It blocks."""
        for stream, ranges in self._selection.ranges.items():
            for span in ranges:
                for source in self._resources.footage.sources(stream, *span):
                    for cut in cuts_of(source):
                        yield from self._add(stream, cut)
        if not self._files:
            raise FrameloreError("None of that footage could be read.")

    async def manifest(self) -> Manifest:
        settings, selection = self._resources.settings, self._selection
        held = {
            name: IntervalSet(span for saved, file in self._files if saved.stream == name for span in file.held)
            for name in selection.ranges
        }
        return Manifest(
            name=self._preview.name,
            made_by=f"framelore {version('framelore')}",
            made_at=self._made_at,
            timezone=str(settings.timezone),
            streams={name: settings.title(name) for name in selection.ranges},
            search=selection.search,
            lead=selection.lead,
            ranges=self._preview.ranges,
            files=[saved for saved, _ in self._files],
            gaps=await gaps_of(self._resources, selection, held),
            hits=await asyncio.to_thread(lambda: list(map(self._hit, selection.hits))),
        )

    def finish(self, manifest: Manifest) -> bytes:
        chunks = [*self._zip.add_text(MANIFEST, manifest.model_dump_json(indent=2) + "\n")]
        lines = "".join(f"{checksum}  {name}\n" for name, checksum in self._zip.checksums.items())
        return b"".join([*chunks, *self._zip.add_text(CHECKSUMS, lines), self._zip.finish()])

    def _add(self, stream: str, cut: Cut) -> Iterator[bytes]:
        with needing_room(Path(tempfile.gettempdir())), tempfile.TemporaryDirectory(prefix="framelore-") as folder:
            path = Path(folder) / "clip.mp4"
            try:
                file = write_file(path, cut, self.stop)
            except av.FFmpegError as error:
                if is_disk_full(error):
                    raise
                return log.warning("a clip can't be made", stream=stream, cause=error.strerror)
            if not self._resources.footage.still_serves(stream, cut.source):
                raise FrameloreError("Some of that footage was forgotten or masked meanwhile. Save it again.")
            if not file:
                return
            content, size = path.open("rb"), path.stat().st_size
        # The file has no name by now, so a crash leaves nothing behind for `forget` to miss.
        with content:
            yield from self._zip.add(name := self._free_name(stream, file.start), content, size)
        saved = SavedFile(
            **dict(self._labels.span(stream, file.start, max(end for _, end in file.held))),
            name=name,
            bytes=size,
            sha256=self._zip.checksums[name],
            picture=("copied" if file.is_copy else "re-encoded") if file.has_picture else None,
            sound=file.has_sound,
            masked=file.has_picture and bool(cut.source.settings.masks),
        )
        self._files.append((saved, file))

    def _free_name(self, stream: str, start: float) -> str:
        """Streams may differ in case alone, which many file systems don't tell apart."""
        stem, taken = self._labels.stem(stream, start), {name.lower() for name in self._zip.checksums}
        names = (f"{stem}{f'_{number}' * (number > 1)}.mp4" for number in range(1, len(taken) + 2))
        return next(name for name in names if name.lower() not in taken)

    def _hit(self, hit: Evidence) -> SavedHit:
        time = hit.time.timestamp()
        span: Span = self._labels.span(hit.stream, time, time + hit.duration)
        within = (
            (saved.name, round(max(0, time - file.start), 3))
            for saved, file in self._files
            if saved.stream == hit.stream and file.held.touches(time - 0.1, time + max(hit.duration, 0.1))
        )
        name, position = next(within, (None, None))
        text = hit.text if hit.kind in QUOTED else None
        return SavedHit(**dict(span), kind=hit.kind, text=text, file=name, position=position)
