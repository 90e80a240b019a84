"""A model names colours in an infrared picture too. This finds such pictures, and takes colours out of words."""

import re

from framelore.ingest.codec.motion import Thumbnail
from framelore.ingest.types.media import Frame
from framelore.models.skills import Image

COLOUR_WORDS = (
    "black", "white", "grey", "gray", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "silver",
    "gold", "beige", "blonde", "blond",
)  # fmt: skip
NO_COLOURS = "A monochrome picture, such as an infrared one, shows no thing's colour, not even black, white or grey."

_WORD = rf"(?:(?:light|dark|bright|pale)[ -])?(?:{'|'.join(COLOUR_WORDS)})(?:d?ish|en)?(?:-\w+ed)?"
# Inside a sentence, a capital marks a name: the Red Lion.
_FIRST = rf"(?:(?<![^.!?]\s)(?<![\"“])(?i:{_WORD})|{_WORD})"
_COLOURS = rf"\b{_FIRST}(?:(?:,? and |,? or |, |-and-|-| ){_WORD})*\b"
_NO_NOUN = r"(?:and|or|but|with|in|on|at|is|are|was|were|to|of|by|as|that|while|near|an?|the)\b"
_BEFORE_NOUN = re.compile(rf"(?:\b([Aa])n? )?(?>{_COLOURS}),? (?!{_NO_NOUN})(\w)")
_WORN = re.compile(rf"(?<!\bis)(?<!\bare)(?<!dressed) (?:dressed )?in (?>{_COLOURS})(?=$|[.,;]| {_NO_NOUN})")


def is_monochrome(image: Image) -> bool:
    return not Thumbnail.at(Frame(0, image)).in_colour


def names_colour(text: str) -> bool:
    return re.search(_COLOURS, text) is not None


def without_colours(text: str) -> str:
    """ "A red car" becomes "a car". A sentence that can't do without its colour goes."""
    if not names_colour(text):
        return text
    sentences = re.split(r"(?<=[.!?])\s+", _BEFORE_NOUN.sub(_bare_noun, _WORN.sub("", text)))
    return " ".join(one for one in sentences if not names_colour(one))


def _bare_noun(found: re.Match[str]) -> str:
    article, initial = found.groups()
    if article:
        return f"{article}{'n' * (initial in 'aeiou')} {initial}"
    return initial.upper() if found[0][0].isupper() else initial
