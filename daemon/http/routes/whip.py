"""The routes that WebRTC publishers use: WHIP (RFC 9725)."""

import secrets

from fastapi import APIRouter, HTTPException, Request, Response
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from framelore.config.errors import Conflict, InputError, NotFound
from framelore.config.names import check_name
from framelore.config.settings import Settings
from framelore.daemon.http.auth import LOGIN_END
from framelore.daemon.streams.registry import StreamRegistry
from framelore.daemon.streams.webrtc import WebRtc, WhipSession, scheme_of
from framelore.ingest.sources.webrtc.errors import Unsupported
from framelore.ingest.sources.webrtc.peers import MAX_SDP_BYTES, SDP
from framelore.ingest.sources.webrtc.whip import VANISHED

TRICKLE = "application/trickle-ice-sdpfrag"
MAX_PUBLISHERS = 32
"""At once. Each costs two threads and a socket for each network address, and its packets pass the event loop."""


class WhipCors:
    """Lets pages of other sites publish. It goes outside the access check, and only where a token is set."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._shared = CORSMiddleware(
            app,
            allow_origins=["*"],
            allow_methods=["POST", "PATCH", "DELETE"],
            allow_headers=["Authorization", "Content-Type", "If-Match"],
            expose_headers=["Location", "ETag", "Link", "Accept-Patch"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._shared if scope.get("path", "").startswith("/whip/") else self._app)(scope, receive, send)


def whip_routes(webrtc: WebRtc, registry: StreamRegistry, settings: Settings) -> APIRouter:
    router = APIRouter()
    stun = settings.webrtc.stun
    ice_server = {"Link": f'<{stun}>; rel="ice-server"'} if stun else {}

    def find_session(name: str, id: str, may_have_ended: bool = False) -> WhipSession:
        session = webrtc.sessions.get(name)
        if not session or not secrets.compare_digest(session.id.encode(), id.encode()):
            raise NotFound("There is no such session.")
        if session.peer.queue.closed and not may_have_ended:
            raise NotFound("The session has ended. Publish again.")
        return session

    @router.post("/whip/{name}", status_code=201, response_class=Response)
    async def publish(name: str, request: Request) -> Response:
        try:
            session, answer = await _publish(webrtc, registry, settings, name, await _body(request, SDP, "Accept-Post"))
        except Unsupported as error:
            raise HTTPException(422, str(error)) from None
        if login_end := request.scope.get(LOGIN_END):
            webrtc.hang_up_after(name, login_end)
        headers = {"Location": f"/whip/{name}/{session.id}", "ETag": f'"{session.id}"', "Accept-Patch": TRICKLE}
        return Response(answer, 201, headers | ice_server, SDP)

    @router.api_route("/whip/{name}", methods=["GET", "OPTIONS"], include_in_schema=False)
    async def describe(request: Request) -> Response:
        status = 200 if request.method == "OPTIONS" else 204
        return Response(None, status, {"Accept-Post": SDP} | ice_server)

    @router.get("/whip/{name}/{id}", include_in_schema=False)
    async def exists(name: str, id: str) -> Response:
        find_session(name, id)
        return Response(None, 204)

    @router.patch("/whip/{name}/{id}", status_code=204)
    async def trickle(name: str, id: str, request: Request) -> None:
        session = find_session(name, id)
        fragment = await _body(request, TRICKLE, "Accept-Patch")
        if "if-match" not in request.headers:
            raise HTTPException(428, "Send If-Match with the session's ETag.")
        if not {tag.strip(' "') for tag in request.headers["if-match"].split(",")} & {"*", session.id}:
            raise HTTPException(412, "If-Match is not this session's ETag.")
        try:
            await session.peer.trickle(fragment)
        except InputError as error:
            status = 422 if isinstance(error, Unsupported) else 400
            raise HTTPException(status, f"The fragment can't be used: {error}.") from None

    @router.delete("/whip/{name}/{id}")
    async def hang_up(name: str, id: str) -> Response:
        # A browser may have closed the connection first. Its DELETE still succeeds.
        await find_session(name, id, may_have_ended=True).peer.close()
        return Response()

    return router


async def _publish(
    webrtc: WebRtc, registry: StreamRegistry, settings: Settings, name: str, offer: str
) -> tuple[WhipSession, str]:
    _check_free(webrtc, registry, settings, name)
    peer = await webrtc.peers.open(name)
    try:
        try:
            answer = await peer.answer(offer)
        except InputError as error:
            raise type(error)(f"The offer can't be used: {error}.") from None
        _check_free(webrtc, registry, settings, name)
        session, earlier = WhipSession(secrets.token_urlsafe(), peer), webrtc.sessions.get(name)
        webrtc.sessions[name] = session
        if earlier:
            earlier.peer.queue.close(VANISHED)
        if name not in registry.live:
            await registry.add(name, {"url": "whip://"})
        elif earlier:
            await registry.wake(name)
    except BaseException:
        peer.queue.close(VANISHED)
        raise
    for removed in [other for other, old in webrtc.sessions.items() if old.peer.queue.closed]:
        if removed not in registry.live:
            del webrtc.sessions[removed]
    return session, answer


def _check_free(webrtc: WebRtc, registry: StreamRegistry, settings: Settings, name: str) -> None:
    try:
        check_name(name)
    except ValueError as error:
        raise InputError(f"The stream's name is not valid: {error}.") from None
    sessions = webrtc.sessions
    if name in registry.live:
        if scheme_of(settings.stream(name)) != "whip":
            raise Conflict(f"{name} has another source. Publish under another name.")
        if registry.live[name].state == "paused":
            raise Conflict(f"{name} is paused. Resume it, and publish again.")
    if name in sessions and sessions[name].is_sending:
        raise Conflict(f"Someone is publishing {name} already. Stop that, or publish under another name.")
    if sum(not session.peer.queue.closed for other, session in sessions.items() if other != name) >= MAX_PUBLISHERS:
        raise HTTPException(503, f"There are {MAX_PUBLISHERS} publishers, which is the most.", {"Retry-After": "30"})


async def _body(request: Request, media_type: str, header: str) -> str:
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != media_type:
        raise HTTPException(415, f"Send Content-Type: {media_type}.", {header: media_type})
    body = await request.body()
    if len(body) > MAX_SDP_BYTES:
        raise HTTPException(413, f"A session description has at most {MAX_SDP_BYTES} bytes.")
    return body.decode(errors="replace")
