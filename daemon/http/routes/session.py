"""Routes by which the page logs in and out."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from framelore.daemon.core.rate_limit import caller_of
from framelore.daemon.http.auth import ACCESS, Access
from framelore.daemon.http.roles import ROLE, SESSION_PATH, Role
from framelore.daemon.http.sessions import LOGIN_SECONDS, cookie_name


class Session(BaseModel):
    role: Role | None
    login: bool
    """This daemon wants a token."""


class Login(BaseModel):
    token: str


def session_routes() -> APIRouter:
    router = APIRouter(prefix=SESSION_PATH)

    @router.get("")
    async def session(request: Request, response: Response) -> Session:
        """What the caller may do."""
        response.headers["Cache-Control"] = "no-store"
        return Session(role=request.scope[ROLE], login=request.scope[ACCESS].wants_token)

    @router.post("")
    async def log_in(body: Login, request: Request, response: Response) -> Session:
        """Sets a cookie that stands for the token."""
        access: Access = request.scope[ACCESS]
        if not access.wants_token:
            return Session(role="admin", login=False)
        role = access.tokens.check(body.token.strip(), caller_of(request.scope))
        await _end_login(request)
        _set_cookie(request, response, await access.logins.begin(role, _host(request)), LOGIN_SECONDS)
        return Session(role=role, login=True)

    @router.delete("", status_code=204)
    async def log_out(request: Request, response: Response) -> None:
        await _end_login(request)
        _set_cookie(request, response, "", 0)

    return router


async def _end_login(request: Request) -> None:
    if ticket := request.cookies.get(cookie_name(_host(request))):
        await request.scope[ACCESS].logins.end(ticket, _host(request))


def _set_cookie(request: Request, response: Response, ticket: str, seconds: int) -> None:
    # Origin tells of TLS also where the proxy is not among the trusted.
    secure = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https://")
    path = request.scope.get("root_path") or "/"
    name = cookie_name(_host(request))
    response.set_cookie(name, ticket, seconds, path=path, secure=secure, httponly=True, samesite="strict")


def _host(request: Request) -> str:
    return request.headers.get("host", "")
