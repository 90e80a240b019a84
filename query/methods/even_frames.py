"""The baseline that the methods are measured against: one prompt of even frames, and no memory."""

from framelore.query.agent.exhibits import Exhibits
from framelore.query.agent.verdicts import ANSWER, Verdict, asked_of, to_result
from framelore.query.tools.frames import even_views
from framelore.query.types.context import Asking, Result


async def even_frames(asking: Asking, count: int) -> Result | None:
    exhibits = Exhibits(asking, "even frames")
    exhibits.add(asked_of(asking))
    await exhibits.add_frames(await even_views(asking, count))
    verdict = await exhibits.ask(ANSWER, Verdict, stated=True)
    return to_result(asking, exhibits, verdict) if verdict else None
