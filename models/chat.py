"""Prompts, completions and errors of chat models, and the interface through which a served step asks one."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel

from framelore.config.errors import FrameloreError, InputError
from framelore.config.served import ModelRole
from framelore.models.skills import Image

ReplyT = TypeVar("ReplyT", bound=BaseModel)


class EndpointRefused(InputError):
    """The server is reachable, and rejects the request that the settings produce."""


class NoReply(FrameloreError):
    """A served step got nothing that it can use. `Served.ask` raises this only where `served.fallback` is off."""


class EndpointOutage(NoReply):
    """The endpoint is unreachable or overloaded."""

    def __init__(self, reason: str, retry_after: float = 0, worth_retrying: bool = True) -> None:
        super().__init__(reason)
        self.retry_after = retry_after
        self.worth_retrying = worth_retrying


class Unanswered(EndpointOutage):
    """The endpoint accepted a request, which timed out."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"no answer in {seconds:g} s", worth_retrying=False)


@dataclass(frozen=True)
class Prompt:
    instructions: str
    """Our own words only. Whatever users, speech or models wrote goes in `material`."""
    material: tuple[str | Image, ...]
    max_tokens: int = 512
    states_reply: bool = False
    """The instructions say what to reply, so the schema is only enforced, and not spelt out as well."""


@dataclass(frozen=True)
class Limits:
    context_tokens: int
    images: int
    image_tokens: int = 300
    """What each image takes of the context."""
    parallel: int = 4
    image_side: int = 512


@dataclass(frozen=True)
class Deadline:
    """Of a live question, on the event loop's clock."""

    began: float
    seconds: float

    def at(self, share: float) -> float:
        return self.began + share * self.seconds


@dataclass
class Usage:
    """The tokens and fallbacks of one question or one step."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    degraded: list[str] = field(default_factory=list)
    """The reason for each fallback to an embedded step."""
    deadline: Deadline | None = None
    """A served step gives up before it, in time for the embedded one."""


@dataclass(frozen=True)
class Completion:
    text: str
    cut_off: bool = False
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    fault: str | None = None
    """What the server says is wrong with it. Its tokens are spent all the same."""


class Chat(Protocol):
    """An adapter for one kind of endpoint."""

    model: str | None
    """None until a server has said which one it has."""

    async def complete(self, prompt: Prompt, schema: dict[str, Any], for_question: bool) -> Completion:
        """One attempt. Raises NoReply, of which EndpointOutage is one, or EndpointRefused."""

    async def close(self) -> None: ...


class ChatModel(Protocol):
    """The adapter, in a worker, of an endpoint that sets `transformers`."""

    def chat(self, name: str, prompt: Prompt, schema: dict[str, Any], seconds: float) -> Completion: ...


class Served(Protocol):
    def limits(self, role: ModelRole, streams: Collection[str]) -> Limits | None:
        """None where no endpoint has this role, or one of the streams is kept local. No streams means all."""

    async def ask(
        self, role: ModelRole, prompt: Prompt, schema: type[ReplyT], streams: Collection[str], usage: Usage
    ) -> ReplyT | None:
        """Return the validated reply, or None where the embedded step must do the work.

        An outage, an invalid reply or a spent budget adds its reason to `usage.degraded`. So does a refusal of
        background work (caption, memory), which is also logged. A refusal of a question raises EndpointRefused.
        """


def count_tokens(text: str) -> int:
    """An estimate for sizing prompts, since a server's tokenizer is not at hand."""
    return len(text.encode()) // 4 + 1
