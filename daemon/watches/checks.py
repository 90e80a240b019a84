"""What a request's watch is held against, and why one that is understood may still never fire."""

from typing import Any

from pydantic import ValidationError

from framelore.config.errors import InputError, describe_invalid
from framelore.config.names import NAME, check_name_or_title
from framelore.config.settings import Settings
from framelore.config.watches import WatchSettings
from framelore.query.types.conditions import Condition
from framelore.query.types.context import Resources
from framelore.query.watches.senses import obstacle


def to_watch(fields: dict[str, Any]) -> WatchSettings:
    try:
        return WatchSettings.model_validate({key: value for key, value in fields.items() if value is not None})
    except ValidationError as error:
        raise InputError(describe_invalid(error)) from None


def title_in(name: str) -> str | None:
    """A name with spaces, or in another script, is a title."""
    try:
        return None if NAME.fullmatch(name) else check_name_or_title(name)
    except ValueError as error:
        raise InputError(f"name: {error}.") from None


async def refuse_recordings(condition: Condition, resources: Resources) -> None:
    settings, extents = resources.settings, await resources.store.extents()
    for stream in condition.streams:
        if stream in extents and not (extents[stream].live or settings.stream(stream).url):
            raise InputError(
                f"{settings.title(stream)} is a recording, so a watch on it would never fire. "
                "Try the watch on its past, or choose a live stream."
            )


def unwatched(condition: Condition, settings: Settings) -> str | None:
    """Why it misses its stream. A stream's memory and zones outlive its removal."""
    live = {name: own for name in settings.streams if (own := settings.stream(name)).url}
    if missing := [name for name in condition.streams if name not in live]:
        return f"There is no live stream named {settings.title(missing[0])}."
    obstacles = [obstacle(condition.on(name), own) for name, own in live.items()]
    if all(obstacles) and (live or condition.zones):
        return f"No live stream can be watched for it: {next(iter(obstacles), 'none has its zone')}."
    return None
