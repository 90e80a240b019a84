"""Answers from single frames: whether and when a thing is shown, its colour, and what kind of scene it is.

The small vision model's word stands only where the embedder bears it out. What is done, or why, is never put to it.
"""

from dataclasses import replace

from framelore.ingest.tracking.colours import COLOURS
from framelore.memory.scenes.monochrome import names_colour
from framelore.query.computed.absence import CannotTell
from framelore.query.computed.looks import best_views
from framelore.query.computed.selection import is_hard_to_miss, select
from framelore.query.embedded.looking import chance_of_yes, find, lacks_colour, rank_frames, reply_to, without_pictures
from framelore.query.tools.phrase_scorer import LEANS_TO_YES, LIKELY, PLAIN, SAYS_YES, measure
from framelore.query.tools.views import FrameView, most_typical
from framelore.query.types.context import Citation, QueryContext, Result
from framelore.query.types.query import Focus
from framelore.query.types.sentences import sentence, with_article

MEAN_YES = 0.65
"""Of the chances in the whole frame and in the close-up. One firm yes alone may be a lookalike."""
NEAR_BEST_LIFT = 2.5
"""A frame within this much of the best lift shows the same thing."""
ADJACENT_SECONDS = 0.5
COLOUR_SLACK = 1.5
"""How far a colour's lift may fall short of the best colour's, and still be borne out."""
BRIEFLY = "{} Give a very brief answer."

UNSEEABLE = Result("The built-in models can't tell that from pictures.", known=False)
UNCLEAR = Result("I can't make that out.", known=False)
NO_COLOUR = "I can't tell colours there: the picture is infrared, black and white, or too dark."


async def answer_from_frames(context: QueryContext, focus: Focus) -> Result:
    if not focus.seeable or (focus.written and focus.sort != "colour"):
        return UNSEEABLE
    if focus.sort == "date" and focus.phrase:
        return await _when(context, focus)
    if focus.sort == "colour" and focus.things:
        return await _colour(context, focus)
    if focus.has_action or any(subject.labels and is_hard_to_miss(subject) for subject in context.query.subjects):
        return UNSEEABLE
    if focus.sort == "truth" and focus.things:
        return await _whether(context, focus)
    return await _scene(context, focus) if focus.sort == "thing" and focus.noun else UNSEEABLE


async def showings(context: QueryContext, phrase: str) -> list[Citation]:
    """Each run of frames that shows it about as well as the best, earliest first."""
    ranked = await rank_frames(context, phrase)
    best, lift = ranked[0] if ranked else (None, 0)
    if not best or lift < LIKELY:
        return []
    if lift < PLAIN + NEAR_BEST_LIFT and await _is_there(context, best, phrase) < LEANS_TO_YES:
        return []
    runs: list[FrameView] = []
    alike = [view for view, own in ranked if own >= max(LIKELY, lift - NEAR_BEST_LIFT)]
    for view in sorted(alike, key=lambda view: (view.stream, view.start)):
        if runs and runs[-1].stream == view.stream and view.start <= runs[-1].end + ADJACENT_SECONDS:
            runs[-1] = replace(runs[-1], end=max(runs[-1].end, view.end))
        else:
            runs.append(view)
    return [run.cite(phrase) for run in sorted(runs, key=lambda run: run.start)]


async def _when(context: QueryContext, focus: Focus) -> Result:
    if focus.has_action or not (runs := await showings(context, focus.phrase)):
        return UNSEEABLE if focus.has_action else UNCLEAR
    runs = runs[-1:] if focus.end == "last" else runs[:1] if focus.end == "first" else runs
    when = context.tell_starts(runs)
    return Result(sentence(f"the {focus.phrase} can be seen {when}"), citations=tuple(runs), route="pictures.when")


async def _whether(context: QueryContext, focus: Focus) -> Result:
    """A yes is of the whole phrase. A no is of its thing alone, which may be there and not as it is said to be."""
    for phrase in dict.fromkeys((focus.phrase, focus.things[0])):
        if not (found := await find(context, phrase)):
            expired = await without_pictures(context) or ()
            return Result("No picture of that time is kept.", known=False, final=True, expired=expired)
        views = found.frames[0][0], found.close_ups[0][0]
        chances = [await _is_there(context, view, phrase) for view in views]
        view, is_shown = views[chances[1] > chances[0]], max(chances) >= SAYS_YES and sum(chances) / 2 >= MEAN_YES
        is_dim = await lacks_colour(context, found.frames[0][0])
        if is_shown and found.lift >= LIKELY and phrase == focus.phrase and not (is_dim and names_colour(phrase)):
            when = "now" if context.query.now else f"at {context.tell_start(view)}"
            text = f"{'No' if focus.negative else 'Yes'}, {_named(phrase)} can be seen {when}."
            return Result(text, value=not focus.negative, citations=(view.cite(phrase),), route="pictures.thing")
    if max(chances) >= LEANS_TO_YES or is_dim:
        return replace(UNCLEAR, citations=(view.cite(""),))
    if not context.query.now and (gone := await without_pictures(context)) is not None:
        text = f"I don't see {_named(phrase)}, but have no pictures of some of that time."
        return Result(text, known=False, expired=gone, final=True)
    where = "now" if context.query.now else "in any frame"
    text = f"{'Yes' if focus.negative else 'No'}, I don't see {_named(phrase)} {where}."
    return Result(text, value=focus.negative, citations=(view.cite("the closest match"),), route="pictures.thing")


async def _colour(context: QueryContext, focus: Focus) -> Result:
    """Two views must give one colour, or one and the embedder. In one light, red is pink."""
    thing = focus.things[0]
    if not (found := await find(context, thing)):
        return UNCLEAR
    if await lacks_colour(context, found.frames[0][0]):
        return Result(NO_COLOUR, known=False, citations=(found.frames[0][0].cite(""),), final=True)
    views = await _views_of_subject(context, focus) or [found.close_ups[0][0], found.frames[0][0]]
    # Asked for its colour, the vision model gives one whether or not the thing is there.
    if focus.things[1:] and await _is_there(context, found.frames[0][0], focus.phrase) < LEANS_TO_YES:
        return UNCLEAR
    if await _is_there(context, views[0], thing) < LEANS_TO_YES:
        return UNCLEAR
    question = BRIEFLY.format(f"What color is the {thing}?")
    named, *others = [(await reply_to(context, view, question)).lower().replace("gray", "grey") for view in views[:2]]
    if not names_colour(named) or " " in named:
        return UNCLEAR
    scorer = await measure(context.models, [f"{one} {thing.rpartition('s ')[2]}" for one in (named, *COLOURS)])
    lifts = scorer.lifts(views[:1])[0]
    if lifts[0] < lifts.max() - COLOUR_SLACK * (others == [named]):
        return UNCLEAR
    text = f"{named}, by the look of the {thing} at {context.tell_start(views[0])}"
    return Result(sentence(text), citations=(views[0].cite(named),), route="pictures.colour")


async def _views_of_subject(context: QueryContext, focus: Focus) -> list[FrameView]:
    """Of "the third visitor's hat": only the tracks can say whom to look at."""
    subject = next((one for one in context.query.subjects if one.ordinal or one.individuals), None)
    if subject is None:
        return []
    if not (visits := await select(context, subject, "present")):
        raise CannotTell("I saw nobody like that", final=True)
    ranked = (await measure(context.models, [focus.things[0]])).rank(await best_views(context, visits[:1]))
    if not ranked:
        raise CannotTell("I have no picture of them", final=True)
    return [view for view, _ in ranked]


async def _scene(context: QueryContext, focus: Focus) -> Result:
    if not (ranked := await rank_frames(context, focus.phrase or focus.text)):
        return UNCLEAR
    view = ranked[0][0] if focus.things else most_typical([view for view, _ in ranked])
    if focus.things and await _is_there(context, view, focus.things[0]) < LEANS_TO_YES:
        return UNCLEAR
    reply = await reply_to(context, view, BRIEFLY.format(focus.text.rstrip(" ?.") + "?"))
    is_new = reply and reply.lower() not in focus.text.lower() and not names_colour(reply.lower())
    if not is_new or (await measure(context.models, [reply])).lifts([view])[0, 0] < LIKELY:
        return UNCLEAR
    text = f"{reply}, by the look of it at {context.tell_start(view)}"
    return Result(sentence(text), citations=(view.cite(reply),), route="pictures.scene")


async def _is_there(context: QueryContext, view: FrameView, phrase: str) -> float:
    return await chance_of_yes(context, view, f"Is there {_named(phrase)} in this image?")


def _named(phrase: str) -> str:
    is_plural = any(word.endswith("s") and not word.endswith(("ss", "'s")) for word in phrase.split()[:2])
    return phrase if is_plural else with_article(phrase)
