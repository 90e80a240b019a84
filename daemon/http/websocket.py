"""Questions, their progress and events over one WebSocket."""

import asyncio
from contextlib import suppress
from typing import Any

from starlette.status import WS_1008_POLICY_VIOLATION
from starlette.websockets import WebSocket, WebSocketDisconnect

from framelore.daemon.core.parsing import BadMessage, Busy, read_message, to_question
from framelore.daemon.http.auth import LOGIN_END
from framelore.daemon.service import Service
from framelore.query.types.messages import Answer, Question, Step

# Progress beyond this many unsent messages is dropped. Answers wait instead.
MAX_UNSENT = 256


class _LoggedOut(Exception):
    pass


class WebSocketSession:
    def __init__(self, service: Service, socket: WebSocket, caller: str = "") -> None:
        self._caller = caller
        self._service = service
        self._socket = socket
        self._unsent: asyncio.Queue[dict[str, Any]] = asyncio.Queue(MAX_UNSENT)
        self._questions: dict[asyncio.Task[None], Question] = {}
        self._subscription: asyncio.Task[None] | None = None

    async def run(self) -> None:
        await self._socket.accept()
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._send())
                group.create_task(self._close_on_logout())
                while (message := await self._socket.receive())["type"] == "websocket.receive":
                    try:
                        await self._dispatch(read_message(message.get("text") or message.get("bytes") or ""), group)
                    except BadMessage as fault:
                        await self._send_answer(self._service.questions.refuse(fault))
                raise WebSocketDisconnect
        except* WebSocketDisconnect:
            pass
        except* _LoggedOut:
            # The client may have gone at the same moment.
            with suppress(WebSocketDisconnect, RuntimeError):
                await self._socket.close(WS_1008_POLICY_VIOLATION, "The login has ended.")

    async def _close_on_logout(self) -> None:
        if until_ended := self._socket.scope.get(LOGIN_END):
            await until_ended()
            raise _LoggedOut

    async def _dispatch(self, fields: dict[str, Any], group: asyncio.TaskGroup) -> None:
        match fields.pop("type", "ask"):
            case "ask" | "question":
                progress = fields.pop("progress", False) is True
                question = to_question(fields)
                if len(self._questions) >= MAX_UNSENT:
                    # The refusal waits for room, so nothing more is read from a client that does not read.
                    raise BadMessage(f"{MAX_UNSENT} answers are still to be sent. Read them first.", question.id)
                task = group.create_task(self._answer(question, progress))
                self._questions[task] = question
                task.add_done_callback(self._questions.pop)
                # Lets the question be counted as open before the next is read.
                await asyncio.sleep(0)
            case "cancel":
                for task, question in list(self._questions.items()):
                    if question.id == fields.get("id") and task.cancel():
                        await self._send_answer(
                            self._service.questions.refuse(BadMessage("The question was cancelled.", question.id))
                        )
            case "subscribe":
                self._subscription = self._subscription or group.create_task(self._forward_events())
            case _:
                raise BadMessage("type: must be ask, cancel or subscribe.", fields.get("id"))

    async def _answer(self, question: Question, progress: bool) -> None:
        def on_step(step: Step) -> None:
            try:
                self._unsent.put_nowait({"type": "progress", "id": question.id, **step.model_dump()})
            except asyncio.QueueFull:
                self._service.metrics.dropped.labels("", "progress").inc()

        shown = on_step if progress or self._subscription else None
        try:
            answer = await self._service.questions.ask(question, shown, caller=self._caller)
        except Busy as fault:
            answer = self._service.questions.refuse(fault)
        await self._send_answer(answer)

    async def _send_answer(self, answer: Answer) -> None:
        await self._unsent.put({"type": "answer", **answer.model_dump(mode="json")})

    async def _forward_events(self) -> None:
        with self._service.events.listen() as events:
            while True:
                await self._unsent.put((await events.get()).model_dump(mode="json"))

    async def _send(self) -> None:
        while True:
            await self._socket.send_json(await self._unsent.get())
