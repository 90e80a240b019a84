"""A watch as plain data: what is checked."""

from pydantic import BaseModel


class Condition(BaseModel):
    understood: str
    """What will be checked, in words."""
    streams: list[str] = []
    """Empty is all of them."""
