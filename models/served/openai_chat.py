"""Chat with an OpenAI-compatible server: vLLM, llama.cpp, Ollama or a hosted service."""

import asyncio
import base64
import io
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
import PIL.Image
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from framelore.config.served import EndpointSettings
from framelore.models.chat import Completion, EndpointOutage, EndpointRefused, NoReply, Prompt, Unanswered
from framelore.models.skills import Image

CONNECT_SECONDS = 5
IDLE_SECONDS = 3
"""A connection is kept this long. uvicorn, and so vLLM, closes it after 5, which a request could just run into."""
MAX_RESPONSE_BYTES = 4 * 1024 * 1024
"""Room for a hosted service's list of models, and for far more than any reply."""
JPEG_QUALITY = 85
MAX_QUOTED = 300
"""Characters of a server's error message that are passed on."""
TRANSIENT_STATUSES = {408, 409, 425, 429}
ADVICE = {
    400: "Check model, context_tokens, images, omit and extra.",
    401: "Check api_key.",
    403: "Check api_key.",
    413: "Lower images or image_side.",
    422: "Check omit and extra.",
}
SERVER_FINISH_REASONS = ("abort", "error")
"""Finish reasons that mean a server failure, and no fault of the prompt."""
FAULTS = {"repetition": "the model repeated itself", "content_filter": "the server's content filter stopped the reply"}
REASONING_TOO_LONG = "the model spent its tokens on thinking. Switch that off, or allow more tokens, through extra"


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    """Some servers send `reasoning` under this name."""


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Tokens(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None


class _Response(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Tokens | None = None


class _Error(BaseModel):
    message: str


class _ErrorResponse(BaseModel):
    error: _Error | str


class _Model(BaseModel):
    id: str


class _ModelList(BaseModel):
    data: list[_Model]


class OpenAIChat:
    def __init__(self, settings: EndpointSettings, clock: Callable[[], float]) -> None:
        self._settings = settings
        self._clock = clock
        self.model = settings.model
        self._url = httpx.URL(str(settings.url))
        self._key = settings.api_key.get_secret_value() if settings.api_key else ""
        self._client = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
            limits=httpx.Limits(max_connections=settings.parallel, keepalive_expiry=IDLE_SECONDS),
        )

    async def close(self) -> None:
        await self._client.aclose()

    async def complete(self, prompt: Prompt, schema: dict[str, Any], for_question: bool) -> Completion:
        model = self.model = self.model or await self.only_model()
        body = await asyncio.to_thread(self._body, model, prompt, schema)
        try:
            content = await self._send("POST", "chat/completions", body)
        except (EndpointOutage, EndpointRefused):
            # The server may come back with another model.
            self.model = self._settings.model
            raise
        try:
            reply = _Response.model_validate_json(content)
        except ValidationError:
            # A gateway that has already sent 200 puts its error in the body.
            if words := _error_message(content):
                raise EndpointOutage(f"the server failed: {self._quote(words)}") from None
            raise NoReply("the server's answer is not a chat completion") from None
        choice, tokens = reply.choices[0], reply.usage or _Tokens()
        if choice.finish_reason in SERVER_FINISH_REASONS:
            raise EndpointOutage(f"the server broke off its reply ({choice.finish_reason})")
        text, cut_off = choice.message.content or "", choice.finish_reason == "length"
        return Completion(text, cut_off, tokens.prompt_tokens, tokens.completion_tokens, self._fault(choice))

    def _fault(self, choice: _Choice) -> str | None:
        message = choice.message
        if message.refusal:
            return f"the model refused: {self._quote(message.refusal)}"
        if choice.finish_reason == "length" and (message.reasoning or message.reasoning_content):
            return REASONING_TOO_LONG
        return FAULTS.get(choice.finish_reason or "")

    async def only_model(self) -> str:
        content = await self._send("GET", "models")
        try:
            names = [model.id for model in _ModelList.model_validate_json(content).data]
        except ValidationError:
            raise EndpointRefused("the server does not list its models. Check url, or set model.") from None
        if len(names) != 1:
            listed = self._quote(", ".join(names)) or "none"
            raise EndpointRefused(f"the server has {len(names)} models ({listed}). Choose one with model.")
        return names[0]

    def _body(self, model: str, prompt: Prompt, schema: dict[str, Any]) -> dict[str, Any]:
        content: str | list[dict[str, Any]]
        texts = [part for part in prompt.material if isinstance(part, str)]
        if len(texts) == len(prompt.material):
            # Some text-only servers take no list.
            content = "\n\n".join(texts)
        else:
            content = [_content_part(part) for part in prompt.material]
        body = {
            "model": model,
            "messages": [{"role": "system", "content": prompt.instructions}, {"role": "user", "content": content}],
            "max_tokens": prompt.max_tokens,
            "temperature": 0,
            "response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}},
        }
        return {key: value for key, value in body.items() if key not in self._settings.omit} | self._settings.extra

    async def _send(self, method: str, route: str, body: dict[str, Any] | None = None) -> bytes:
        url = self._url.copy_with(path=f"{self._url.path.rstrip('/') or '/v1'}/{route}")
        try:
            async with (
                asyncio.timeout(self._settings.timeout_seconds),
                self._client.stream(method, url, json=body) as response,
            ):
                content = await _read(response)
        except TimeoutError:
            raise Unanswered(self._settings.timeout_seconds) from None
        except httpx.RequestError as error:
            cause = self._quote(str(error)) or type(error).__name__
            raise EndpointOutage(f"can't reach {url.netloc.decode()} ({cause})") from None
        if response.is_success:
            return content
        status, words = response.status_code, self._quote(_error_message(content) or content.decode(errors="replace"))
        detail = f"({status}): {words}" if words else f"({status})"
        if response.is_server_error or status in TRANSIENT_STATUSES:
            raise EndpointOutage(f"the server failed {detail}", self._retry_after(response))
        raise EndpointRefused(f"the server refused {detail}. {ADVICE.get(status, 'Check url and model.')}")

    def _retry_after(self, response: httpx.Response) -> float:
        value = response.headers.get("Retry-After", "").strip()
        if value.replace(".", "", 1).isdecimal():
            return float(value)
        with suppress(ValueError, OverflowError):
            date = parsedate_to_datetime(value)
            return max(0.0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - self._clock())
        return 0.0

    def _quote(self, text: str) -> str:
        """A server may repeat the key in its error message."""
        hidden = text.replace(self._key, "***") if self._key else text
        return " ".join(hidden.split())[:MAX_QUOTED]


async def _read(response: httpx.Response) -> bytes:
    content = bytearray()
    async for part in response.aiter_bytes():
        content += part
        if len(content) > MAX_RESPONSE_BYTES:
            raise NoReply(f"the server's answer is over {MAX_RESPONSE_BYTES} bytes")
    return bytes(content)


def _error_message(content: bytes) -> str:
    """The message in an error object, whose wrapping would take up much of what is quoted."""
    try:
        error = _ErrorResponse.model_validate_json(content).error
    except ValidationError:
        return ""
    return error if isinstance(error, str) else error.message


def _content_part(part: str | Image) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    jpeg = io.BytesIO()
    PIL.Image.fromarray(part).save(jpeg, "JPEG", quality=JPEG_QUALITY)
    encoded = base64.b64encode(jpeg.getvalue()).decode()
    return {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{encoded}"}}
