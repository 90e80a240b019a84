"""A watch's words become its condition, or are refused."""

from framelore.config.watches import WatchSettings
from framelore.query.inquiry import Resources
from framelore.query.watches.conditions import Condition


async def understand(watch: WatchSettings, resources: Resources, now: float) -> Condition:
    """Raises InputError with the reason."""
    raise NotImplementedError
