"""The modes that a site can be in, such as away."""

import unicodedata
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator

from framelore.config.base import Section

BuiltInMode = Literal["home", "away", "night"]
BUILT_IN_MODES: tuple[BuiltInMode, ...] = get_args(BuiltInMode)
MAX_MODE_CHARACTERS = 40
RESERVED = ("unknown", "none", "unavailable")
"""On MQTT and in Home Assistant, these say that there is no mode."""


def mode_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).replace("’", "'").lower().split())


def check_mode(name: str) -> str:
    name = mode_key(name)
    is_plain = all(unicodedata.category(one)[0] in "LMN" or one in " -_'" for one in name)
    if not (is_plain and name[:1].isalnum() and len(name) <= MAX_MODE_CHARACTERS):
        raise ValueError(f"a mode's name has 1 to {MAX_MODE_CHARACTERS} letters, digits, spaces, '-' or '_'")
    if name in RESERVED:
        raise ValueError(f"{name!r} means that no mode is set")
    return name


def _check_own(name: str) -> str:
    if name in BUILT_IN_MODES:
        raise ValueError(f"{name} is built in")
    return name


ModeName = Annotated[str, AfterValidator(check_mode)]
OwnModeName = Annotated[ModeName, AfterValidator(_check_own)]


class ModeSettings(Section):
    like: BuiltInMode | None = None
    """What watches take it for, beside its own name."""
