"""A scripted OpenAI-compatible server on loopback."""

import asyncio
import json
from dataclasses import dataclass, field


@dataclass
class Response:
    status: int = 200
    body: object = ""
    headers: dict = field(default_factory=dict)
    after: asyncio.Event | None = None


def saying(content, finish_reason="stop", tokens=(100, 10), after=None):
    body = {"choices": [{"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}]}
    if tokens:
        body["usage"] = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}
    return Response(body=body, after=after)


@dataclass
class Request:
    target: str
    headers: dict
    body: dict


class ChatServer:
    """Gives the responses in `script` in turn, and the last one from then on. A function is given the request."""

    def __init__(self, *script, models=("only-model",)):
        self.script = list(script)
        self.models = models
        self.requests = []
        self._arrived = asyncio.Condition()
        self._handlers = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._handle, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *exception):
        self._server.close()
        for handler in self._handlers:
            handler.cancel()
        await asyncio.gather(*self._handlers, return_exceptions=True)

    async def received(self, count):
        async with self._arrived:
            await self._arrived.wait_for(lambda: len(self.requests) >= count)

    async def _handle(self, reader, writer):
        self._handlers.append(asyncio.current_task())
        try:
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().splitlines()
            headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
            response = Response(body={"data": [{"id": name} for name in self.models]})
            if first.startswith("POST"):
                body = json.loads(await reader.readexactly(int(headers["content-length"])))
                response = self.script.pop(0) if len(self.script) > 1 else self.script[0]
                response = response(body) if callable(response) else response
                async with self._arrived:
                    self.requests.append(Request(first.split()[1], headers, body))
                    self._arrived.notify_all()
            if response.after:
                await response.after.wait()
            content = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
            fields = {"Content-Length": len(content), "Connection": "close", **response.headers}
            head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
            writer.write(f"HTTP/1.1 {response.status} Scripted\r\n{head}\r\n".encode() + content)
        except asyncio.CancelledError:
            pass
        finally:
            writer.close()
