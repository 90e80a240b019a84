"""When a watch would have fired in the stored past."""

from framelore.config.watches import WatchSettings
from framelore.memory.window import Window
from framelore.query.inquiry import Resources
from framelore.query.watches.conditions import Condition
from framelore.query.watches.turns import Turn


async def rehearse(
    name: str, watch: WatchSettings, condition: Condition, resources: Resources, window: Window
) -> list[Turn]:
    raise NotImplementedError
