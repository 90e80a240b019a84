"""Normalizes text that was pasted from a web page, a word processor or a phone."""

import re

_PLAIN = str.maketrans(
    dict.fromkeys("“”„‟«»″＂「」『』〝〞", '"')
    | dict.fromkeys("‘’‚‛ʼ", "'")
    | {"（": "(", "）": ")", "＊": "*", "\N{HYPHEN}": "-", "\N{NON-BREAKING HYPHEN}": "-"}
)
# Soft hyphens, zero-width spaces, and bidirectional marks. The joiners that some scripts spell with are not here.
_INVISIBLE = re.compile(r"[\u00ad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")


def as_typed(text: str) -> str:
    """With the spaces and quotation marks of a keyboard, and no invisible characters."""
    return " ".join(_INVISIBLE.sub("", text).translate(_PLAIN).split())
