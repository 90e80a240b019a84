"""No model's word on a colour stands where its pictures have none."""

import asyncio
from dataclasses import replace

from framelore.memory.scenes.monochrome import is_monochrome, names_colour, without_colours
from framelore.query.tools.views import FrameView, clip_views, image_of, key_views
from framelore.query.types.context import Citation, QueryContext, Result

PICTURED = ("frame", "caption", "episode")
"""Evidence that is a model's reading of a picture. A sighting knows itself whether it had colours."""
MAX_CHECKED = 12
NO_COLOUR = "I can't tell colours there: the picture is infrared, black and white, or too dark."


async def qualify_by_light(context: QueryContext, result: Result) -> Result:
    query = context.query
    focus = query.focus
    is_asked = bool(
        focus and (focus.sort == "colour" or any(names_colour(one.text) for one in (focus, *query.options)))
    )
    if not (result.known and (is_asked or names_colour(result.text))) or query.about:
        return result
    if not result.citations or any(one.kind not in PICTURED for one in result.citations):
        return result
    for citation in result.citations[:MAX_CHECKED]:
        if not await _lacks_colour(context, citation):
            return result
    citations = tuple(replace(one, text=without_colours(one.text)) for one in result.citations)
    if not is_asked and (text := without_colours(result.text)):
        return replace(result, text=text, citations=citations)
    views = tuple(replace(one, text="the view at the time") for one in citations)
    return replace(result, text=NO_COLOUR, known=False, value=None, rows=None, citations=views)


async def _lacks_colour(context: QueryContext, citation: Citation) -> bool:
    """By the whole frame where there is one: the crop of a grey car has no colour by day either."""
    stream, time = citation.stream, citation.start
    views = await clip_views(context, stream, [time]) or (await key_views(context, (stream, time, time)))[-1:]
    for view in (*views, FrameView(stream, time, time, "crop", citation.picture)):
        if (image := await image_of(context, view)) is not None:
            return await asyncio.to_thread(is_monochrome, image)
    return False
