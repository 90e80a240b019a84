"""Chat with an OpenAI-compatible server: vLLM, llama.cpp, Ollama or a hosted service."""

import asyncio
import base64
import io
from collections.abc import Callable
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx
import PIL.Image
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from framelore.config.served import EndpointSettings
from framelore.models.chat import Completion, EndpointRefused, NoReply, Outage, Prompt
from framelore.models.skills import Image

CONNECT_SECONDS = 5
JPEG_QUALITY = 85
MAX_QUOTED = 200
"""Characters of a server's complaint that are passed on."""
PASSING_STATUSES = {408, 409, 425, 429}
ADVICE = {
    400: "Check model, context_tokens, images, omit and extra.",
    401: "Check api_key.",
    403: "Check api_key.",
    413: "Lower images or image_side.",
    422: "Check omit and extra.",
}


class _Message(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Tokens(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None


class _Response(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Tokens | None = None


class _Model(BaseModel):
    id: str


class _ModelList(BaseModel):
    data: list[_Model]


class OpenAIChat:
    def __init__(self, settings: EndpointSettings, clock: Callable[[], float]) -> None:
        self._settings = settings
        self._clock = clock
        self._model = settings.model
        self._url = httpx.URL(str(settings.url))
        self._key = settings.api_key.get_secret_value() if settings.api_key else ""
        self._client = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
            limits=httpx.Limits(max_connections=settings.parallel),
        )

    async def close(self) -> None:
        await self._client.aclose()

    async def complete(self, prompt: Prompt, schema: dict[str, Any], for_question: bool) -> Completion:
        self._model = self._model or await self._only_model()
        try:
            response = await self._send("POST", "chat/completions", await asyncio.to_thread(self._body, prompt, schema))
        except (Outage, EndpointRefused):
            # The server may come back with another model.
            self._model = self._settings.model
            raise
        try:
            reply = _Response.model_validate_json(response.content)
        except ValidationError:
            raise NoReply("the server's answer is not a chat completion") from None
        choice, tokens = reply.choices[0], reply.usage or _Tokens()
        cut_off = choice.finish_reason == "length"
        return Completion(choice.message.content or "", cut_off, tokens.prompt_tokens, tokens.completion_tokens)

    async def _only_model(self) -> str:
        response = await self._send("GET", "models")
        try:
            names = [model.id for model in _ModelList.model_validate_json(response.content).data]
        except ValidationError:
            raise EndpointRefused("the server does not list its models. Check url, or set model.") from None
        if len(names) != 1:
            listed = self._quote(", ".join(names)) or "none"
            raise EndpointRefused(f"the server has {len(names)} models ({listed}). Choose one with model.")
        return names[0]

    def _body(self, prompt: Prompt, schema: dict[str, Any]) -> dict[str, Any]:
        content: str | list[dict[str, Any]]
        texts = [part for part in prompt.material if isinstance(part, str)]
        if len(texts) == len(prompt.material):
            # Some text-only servers take no list.
            content = "\n\n".join(texts)
        else:
            content = [_content_part(part) for part in prompt.material]
        body = {
            "model": self._model,
            "messages": [{"role": "system", "content": prompt.instructions}, {"role": "user", "content": content}],
            "max_tokens": prompt.max_tokens,
            "temperature": 0,
            "response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}},
        }
        return {key: value for key, value in body.items() if key not in self._settings.omit} | self._settings.extra

    async def _send(self, method: str, route: str, body: dict[str, Any] | None = None) -> httpx.Response:
        url = self._url.copy_with(path=f"{self._url.path.rstrip('/') or '/v1'}/{route}")
        try:
            async with asyncio.timeout(self._settings.timeout_seconds):
                response = await self._client.request(method, url, json=body)
        except TimeoutError:
            raise Outage(f"no answer in {self._settings.timeout_seconds:g} s", worth_retrying=False) from None
        except httpx.RequestError as error:
            cause = self._quote(str(error)) or type(error).__name__
            raise Outage(f"can't reach {url.netloc.decode()} ({cause})") from None
        if response.is_success:
            return response
        status, words = response.status_code, self._quote(response.text)
        complaint = f"({status}): {words}" if words else f"({status})"
        if response.is_server_error or status in PASSING_STATUSES:
            raise Outage(f"the server failed {complaint}", self._retry_after(response))
        raise EndpointRefused(f"the server refused {complaint}. {ADVICE.get(status, 'Check url and model.')}")

    def _retry_after(self, response: httpx.Response) -> float:
        value = response.headers.get("Retry-After", "").strip()
        if value.replace(".", "", 1).isdecimal():
            return float(value)
        date = parsedate_tz(value)
        return max(0.0, mktime_tz(date) - self._clock()) if date else 0.0

    def _quote(self, text: str) -> str:
        """A server may repeat the key in its complaint."""
        hidden = text.replace(self._key, "***") if self._key else text
        return " ".join(hidden.split())[:MAX_QUOTED]


def _content_part(part: str | Image) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    jpeg = io.BytesIO()
    PIL.Image.fromarray(part).save(jpeg, "JPEG", quality=JPEG_QUALITY)
    encoded = base64.b64encode(jpeg.getvalue()).decode()
    return {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{encoded}"}}
