"""Chat with a transformers model that runs in a worker. Its adapter there is `adapters/transformers_chat.py`."""

from typing import Any

from framelore.models import parts
from framelore.models.chat import ChatModel, Completion, EndpointOutage, EndpointRefused, Prompt
from framelore.models.client import ModelError, Models, ModelUnavailable, Priority, Workers


class WorkerChat:
    def __init__(self, key: str, name: str, timeout: float, workers: Workers) -> None:
        self._key = key
        self._name = name
        self.model: str | None = name
        self._timeout = timeout
        self._workers = workers

    async def complete(self, prompt: Prompt, schema: dict[str, Any], for_question: bool) -> Completion:
        models = Models(self._workers, Priority.QUESTION if for_question else Priority.MEMORY, self._key)
        try:
            return await models.call(parts.CHAT, ChatModel.chat, self._name, prompt, schema, self._timeout)
        except ModelUnavailable as error:
            raise EndpointRefused(str(error)) from None
        except ModelError as error:
            raise EndpointOutage(str(error), worth_retrying=False) from None

    async def close(self) -> None:
        """The worker holds the model."""
