"""Lists come in pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel, Field

MAX_PAGE = 1000
MAX_CURSOR = 1_000_000_000

ItemT = TypeVar("ItemT")
Cursor = Annotated[int, Query(ge=0, le=MAX_CURSOR, description="The `next` of the page before")]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]


class Page(BaseModel, Generic[ItemT]):
    items: list[ItemT]
    next: int | None = Field(description="The `cursor` that gives the next page, or null after the last")


@dataclass
class Paging:
    """For short lists, which one page holds as a rule."""

    cursor: Cursor = 0
    limit: Limit = MAX_PAGE

    def of(self, items: Sequence[ItemT]) -> Page[ItemT]:
        end = self.cursor + self.limit
        return Page(items=list(items[self.cursor : end]), next=end if len(items) > end else None)


Paged = Annotated[Paging, Depends()]
