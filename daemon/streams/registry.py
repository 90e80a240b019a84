"""Which streams run: those of the settings and those that were added, less the paused."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from pydantic import BaseModel, ValidationError

from framelore.config.errors import Conflict, InputError, NotFound, describe_invalid
from framelore.config.settings import Settings, overlay
from framelore.config.streams import StreamSettings
from framelore.daemon.core.json_state import JsonState
from framelore.daemon.core.metrics import Metrics
from framelore.daemon.core.open_listeners import check_listener
from framelore.daemon.streams.changes import (
    ADDRESSES,
    Fields,
    check_remote,
    check_shapes,
    check_unchanged,
    of_old_address,
)
from framelore.daemon.streams.naming import Naming, checked_title
from framelore.ingest.types.wall_clock import Correction

if TYPE_CHECKING:
    from framelore.daemon.streams.stream import LiveStream

FILE_NAME = "streams.json"
MAX_STREAMS = 2000
DRAWN = frozenset({"zones", "lines", "masks"})
"""These are stored as they lie on the picture before `rotate`, so that they keep their places when that changes."""
OF_ANY_STREAM = DRAWN | {"title"}
"""These can be set for a recording or a stream of the settings too, unless the settings give them."""


class StoredStreams(BaseModel):
    added: dict[str, Fields] = {}
    """A removed stream stays, without its address: its masks and `local` still apply to what is stored of it."""
    paused: dict[str, float] = {}
    """Since when."""


class StreamRegistry:
    """Keeps `settings.streams` current, since everything reads a stream's settings there."""

    def __init__(
        self,
        settings: Settings,
        metrics: Metrics,
        clock: Callable[[], float],
        stored: Callable[[], Awaitable[dict[str, bool]]] | None = None,
    ) -> None:
        """`stored` gives the streams of the memory, and whether each is a recording. It blocks."""
        self._stored = stored
        self.live: dict[str, LiveStream] = {}
        self._settings = settings
        self._defined = dict(settings.streams)
        self._kept = JsonState(settings.data / FILE_NAME, StoredStreams)
        self._metrics = metrics
        self._clock = clock
        self._build: Callable[[str], LiveStream] | None = None
        self._running: dict[str, asyncio.Task[None]] = {}
        self._changing = asyncio.Lock()
        for name in self._kept.value.added:
            self._apply(name)

    def names(self) -> list[str]:
        """Of the streams that have a source."""
        return [name for name in self._settings.streams if self._settings.stream(name).url]

    def is_added(self, name: str) -> bool:
        return not self._is_fixed(name) and "url" in self._kept.value.added.get(name, {})

    def defined_keys(self, name: str) -> set[str]:
        """What the settings say of this stream, and so can't be changed here. Masks for all streams are among it."""
        own = self._defined[name].model_fields_set if name in self._defined else set()
        return own | (self._settings.defaults.model_fields_set & {"masks", "local"})

    def is_paused(self, name: str) -> bool:
        return name in self._kept.value.paused and bool(self._settings.stream(name).url)

    def start(self, build: Callable[[str], "LiveStream"]) -> None:
        """Until then, changes are only stored."""
        self._build = build
        for name in self.names():
            self._start(name)

    async def stop(self) -> None:
        self._build = None
        for stream in self.live.values():
            stream.stop()
        await asyncio.gather(*self._running.values())

    async def naming(self) -> Naming:
        return Naming(self._settings, {*self.names(), *await self._stored_streams()})

    async def name_for(self, text: str) -> str:
        """The stream that has this name or title. A new title gets a name, and is stored."""
        async with self._changing:
            name, title = (await self.naming()).name_for(text)
            if title:
                await self._keep(name, {"title": title})
            return name

    async def add(self, given: str, fields: Fields, is_title: bool = False) -> str:
        """`given` is a name or a title. A camera that was removed goes on under its own. Returns the name."""
        async with self._changing:
            naming = await self.naming()
            name, title = naming.name_for(given, is_title)
            if name in self.names() or (await self._stored_streams()).get(name):
                kind = "stream" if name in self.names() else "recording"
                raise Conflict(f"There is already a {kind} named {self._settings.title(name)}. Give another name.")
            if len(self.names()) >= MAX_STREAMS:
                raise InputError(f"There are {MAX_STREAMS} streams, which is the most.")
            if fields.get("title") is not None:
                naming.check_free(checked_title(fields["title"]), name)
            fields = ({"title": title} if title else {}) | fields
            await self._kept.change(added={name: self._checked(name, fields)}, paused={name: None})
            self._apply(name)
            self._start(name)
            return name

    async def change(self, name: str, fields: Fields, before: Fields | None = None) -> None:
        """A field that is None goes back to its default. `before` has keys that must still be as they were read."""
        async with self._changing:
            if not fields.keys() <= OF_ANY_STREAM:
                self._check_added(name, "changed")
            elif name not in await self._stored_streams():
                self._check_known(name)
            if fields.get("title") is not None:
                (await self.naming()).check_free(checked_title(fields["title"]), name)
            check_unchanged(self._settings.stream(name), before or {})
            if "rotate" in fields and "masks" in self.defined_keys(name) and self._settings.stream(name).masks:
                raise Conflict(f"rotate: the settings give {name} masks, which would miss their places. Set it there.")
            await self._kept.change(added={name: self._checked(name, fields) or None})
            # These are looked up at each use. All else is read when a stream starts.
            restarts = name in self.live and not fields.keys() <= {"zones", "lines", "title"}
            if restarts:
                await self._end(name)
            self._apply(name)
            if restarts:
                self._start(name)

    async def untitle(self, name: str) -> None:
        """Of a stream that is gone. A title may say as much as a record does."""
        async with self._changing:
            if "title" in (earlier := self._kept.value.added.get(name, {})) and name not in self.names():
                await self._kept.change(added={name: {k: v for k, v in earlier.items() if k != "title"} or None})
                self._apply(name)

    async def remove(self, name: str) -> None:
        async with self._changing:
            self._check_added(name, "removed")
            rest = {
                key: value for key, value in self._kept.value.added[name].items() if key not in (*ADDRESSES, "headers")
            }
            await self._kept.change(added={name: rest or None}, paused={name: None})
            await self._end(name)
            self._apply(name)
            self._metrics.forget("stream", name)

    async def pause(self, name: str, paused: bool) -> None:
        """Once it returns, nothing more is recorded."""
        async with self._changing:
            self._check_known(name)
            stream = self.live.get(name)
            if paused != self.is_paused(name):
                since = self._clock() if paused else None
                await self._kept.change(paused={name: since})
                if stream:
                    stream.pause(since)
        if stream and paused:
            await stream.silenced()

    @asynccontextmanager
    async def halted(self, names: Collection[str]) -> AsyncIterator[None]:
        """These streams store what they hold and stop. Afterwards they start anew, with nothing kept in memory."""
        async with self._changing:
            running = [name for name in names if name in self.live]
            try:
                await asyncio.gather(*map(self._end, running))
                yield
            finally:
                for name in running:
                    if name not in self.live:
                        self._start(name)

    async def redate(self, fix: Correction) -> None:
        """While halted."""
        if paused := self._kept.value.paused:
            await self._kept.change(paused={name: fix(since) for name, since in paused.items()})

    async def wake(self, name: str) -> None:
        """Play again a source that has ended."""
        if stream := self.live.get(name):
            stream.wake()

    async def _stored_streams(self) -> dict[str, bool]:
        return await self._stored() if self._stored else {}

    async def _keep(self, name: str, fields: Fields) -> None:
        await self._kept.change(added={name: self._checked(name, fields) or None})
        self._apply(name)

    def _start(self, name: str) -> None:
        if self._build:
            stream = self.live[name] = self._build(name)
            stream.pause(self._kept.value.paused.get(name))
            self._running[name] = asyncio.create_task(stream.run())

    async def _end(self, name: str) -> None:
        if name in self.live:
            self.live[name].stop()
            await asyncio.wait([self._running[name]])
            del self.live[name], self._running[name]

    def _apply(self, name: str) -> None:
        fields, defined = self._kept.value.added.get(name), self._defined.get(name)
        if fields is not None:
            # Where the settings have taken the name over, a password that was given for another address is not sent.
            own = {key: value for key, value in fields.items() if key in OF_ANY_STREAM or not self._is_fixed(name)}
            added = StreamSettings.model_validate(own)
            added = added.with_shapes_rotated(self._rotation(name, added))
            self._settings.streams[name] = overlay(added, defined) if defined else added
        elif defined:
            self._settings.streams[name] = defined
        else:
            self._settings.streams.pop(name, None)

    def _checked(self, name: str, fields: Fields) -> Fields:
        earlier = self._kept.value.added.get(name, {})
        fields = of_old_address(earlier, fields.get("url")) | fields
        merged = {key: value for key, value in (earlier | fields).items() if value is not None}
        try:
            own = StreamSettings.model_validate(merged)
        except ValidationError as error:
            raise InputError(describe_invalid(error)) from None
        drawn = StreamSettings.model_validate({key: merged[key] for key in DRAWN & fields.keys() & merged.keys()})
        check_shapes(drawn, self._settings.stream(name))
        if "url" in fields:
            check_listener("url", own.url, self._settings)
        if "url" in fields and not fields["url"]:
            raise InputError("url: a stream needs one.")
        if taken := self.defined_keys(name) & fields.keys():
            raise Conflict(f"{min(taken)}: the settings define it for {name}. Change it there.")
        check_remote(merged)
        as_sent = own.with_shapes_rotated(-self._rotation(name, own))
        return merged | as_sent.model_dump(mode="json", include=set(DRAWN & fields.keys() & merged.keys()))

    def _rotation(self, name: str, added: StreamSettings) -> int:
        """The `rotate` that holds for a stream to which that was added."""
        own = self._settings.defaults if self._is_fixed(name) else overlay(self._settings.defaults, added)
        return overlay(own, self._defined.get(name, StreamSettings())).rotate

    def _is_fixed(self, name: str) -> bool:
        return name in self._defined and bool(self._defined[name].url or self._settings.defaults.url)

    def _check_known(self, name: str) -> None:
        if name not in self.names():
            known = ", ".join(sorted(self.names())[:50]) or "none"
            raise NotFound(f"There is no live stream named {name[:80]!r}. The live streams are: {known}.")

    def _check_added(self, name: str, verb: str) -> None:
        self._check_known(name)
        if self._is_fixed(name):
            raise Conflict(f"{name} is defined in the settings or on the command line. It can be paused, not {verb}.")
