"""HTTP and RTSP authentication challenges (WWW-Authenticate). One that we can't answer is not the password's fault."""

import re
from collections.abc import Collection, Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from urllib.request import parse_http_list

import httpx

SCHEME = re.compile(r"([\w-]{1,20})(?:\s+[^=\s]|$)", re.ASCII)
ALGORITHM = re.compile(r'(?:^|\s)algorithm\s*=\s*"?([\w-]{1,20})"?$', re.ASCII | re.IGNORECASE)
HTTP_DIGESTS = frozenset({"MD5", "MD5-SESS", "SHA-256", "SHA-256-SESS", "SHA", "SHA-SESS", "SHA-512", "SHA-512-SESS"})
"""What httpx computes."""


@dataclass(frozen=True)
class Challenge:
    scheme: str
    """In lower case."""
    text: str
    algorithm: str = "MD5"

    @property
    def name(self) -> str:
        return f"a {self.algorithm} digest" if self.scheme == "digest" else f"{self.scheme.title()} authentication"


def challenges(headers: Iterable[str]) -> list[Challenge]:
    """Those in the values of WWW-Authenticate, in order. One value may hold several."""
    found: list[Challenge] = []
    for part in (part for header in headers for part in parse_http_list(header)):
        if scheme := SCHEME.match(part):
            found.append(Challenge(scheme[1].lower(), part))
        elif found:
            found[-1] = replace(found[-1], text=f"{found[-1].text}, {part}")
        if found and (algorithm := ALGORITHM.search(part)):
            found[-1] = replace(found[-1], algorithm=algorithm[1])
    return found


def of_response(response: httpx.Response) -> list[Challenge]:
    return challenges(response.headers.get_list("www-authenticate"))


def digests(offered: Sequence[Challenge], algorithms: Collection[str] | None = None) -> list[Challenge]:
    """All, or those by one of the algorithms, which are given in capitals."""
    return [
        one for one in offered if one.scheme == "digest" and (not algorithms or one.algorithm.upper() in algorithms)
    ]


class AnyDigest(httpx.DigestAuth):
    """Answers the first digest that it can compute. httpx looks only at the first that is offered."""

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response]:
        flow = super().auth_flow(request)
        response = yield next(flow)
        if response.status_code == 401 and (usable := digests(of_response(response), HTTP_DIGESTS)):
            response.headers["www-authenticate"] = usable[0].text
            yield flow.send(response)
