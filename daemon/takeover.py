"""Keeps a camera of the settings from taking a recording's name, and with it that memory as its own past."""

import asyncio

from framelore.config.errors import InputError
from framelore.config.settings import Settings
from framelore.daemon.uploads.folder import UploadFolder
from framelore.ingest.types.observations import Coverage, Recording
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window


async def refuse_takeovers(settings: Settings, store: Store) -> None:
    """What was replayed under a chosen name is that camera's old footage. One that has run under its name goes on."""
    uploads = await asyncio.to_thread(UploadFolder(settings).sizes)
    for name in (name for name in settings.streams if settings.stream(name).url):
        window = Window((name,))
        recordings = await store.read(Recording, window)
        if not (name in uploads or (recordings and all(one.auto_named for one in recordings))):
            continue
        if not any(row["live"] for row in await store.fields(Coverage, window, ["live"])):
            own = "" if name in uploads else f" If it is that camera's old footage, replay it again with --name {name}."
            raise InputError(
                f"streams.{name}: there is already a recording of that name. Give the stream another, "
                f"as in NAME=URL, or forget the recording.{own}"
            )
