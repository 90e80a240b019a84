"""Chat with a transformers model, which runs in the slow worker."""

from typing import Any

from framelore.models.calls import Call, ModelError, ModelUnavailable, Priority, Workers
from framelore.models.chat import Completion, EndpointRefused, Outage, Prompt


class WorkerChat:
    """The daemon's side."""

    def __init__(self, key: str, name: str, timeout: float, workers: Workers) -> None:
        self._key = key
        self._name = name
        self._timeout = timeout
        self._workers = workers

    async def complete(self, prompt: Prompt, schema: dict[str, Any], for_question: bool) -> Completion:
        arguments = (self._name, prompt, schema, self._timeout)
        priority = Priority.QUESTION if for_question else Priority.MEMORY
        try:
            return await self._workers.run(Call("chat", "chat", arguments, priority, self._key))
        except ModelUnavailable as error:
            raise EndpointRefused(str(error)) from None
        except ModelError as error:
            raise Outage(str(error), worth_retrying=False) from None

    async def close(self) -> None:
        """The worker holds the model."""
