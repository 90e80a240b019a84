"""What FastAPI can't see of the routes: who may use them, how they refuse, and bodies that are read by hand."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from framelore.config.streams import StreamSettings
from framelore.config.watches import WatchSettings
from framelore.daemon.core.signed_links import SIGNED_PATHS
from framelore.daemon.http.roles import HEALTH_PATHS, SESSION_PATH, needed_role
from framelore.daemon.streams.changes import LOCAL_FILES
from framelore.query.types.messages import Question

Document = dict[str, Any]

SCHEMAS = "#/components/schemas/"
MEANINGS = {
    400: "The request is malformed, or names what is not there.",
    401: "The token is missing or wrong, or the link has expired.",
    403: "The token is read-only, or the request comes from another site or under another host name.",
    404: "Nothing has that name.",
    409: "It clashes with what is there, or the settings define it.",
    412: "If-Match is not the session's ETag.",
    413: "The body is too large.",
    415: "The body is of another type.",
    422: "The offer has nothing that can be used.",
    429: "Too many wrong tokens or questions.",
    503: "It can't be done now: a model, the disk or a limit is in the way.",
}
SCHEMES = {
    "token": {"type": "http", "scheme": "bearer", "description": "The admin's token, or the read-only one."},
    "link": {"type": "apiKey", "in": "query", "name": "signature", "description": "A signed link from an alert."},
}
SETTINGS_IN = {
    "NewStream": StreamSettings,
    "StreamChange": StreamSettings,
    "NewWatch": WatchSettings,
    "WatchChange": WatchSettings,
    "Trial": WatchSettings,
}
"""These bodies take the keys of a table of the settings."""


class Error(BaseModel):
    error: str


def reference(name: str) -> Document:
    return {"$ref": SCHEMAS + name}


def body_of(media_type: str, schema: Document | None = None) -> Document:
    """For `openapi_extra`. Without a schema, the body is bytes."""
    return {"requestBody": {"required": True, **content_of(media_type, schema=schema)}}


def content_of(*media_types: str, schema: Document | None = None) -> Document:
    return {"content": {kind: {"schema": schema or {"type": "string", "format": "binary"}} for kind in media_types}}


def complete(document: Document) -> Document:
    components = document["components"]
    components["securitySchemes"] = SCHEMES
    _add_schemas(components["schemas"])
    _simplify_tuples(document)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            _describe(method.upper(), path, operation)
    return document


def _add_schemas(schemas: Document) -> None:
    # FastAPI's own refusal, a 422, is never sent.
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    models: list[type[BaseModel]] = [Error, Question, StreamSettings, WatchSettings]
    added = models_json_schema([(model, "validation") for model in models], ref_template=SCHEMAS + "{model}")[1][
        "$defs"
    ]
    for name, table in SETTINGS_IN.items():
        # A null key goes back to its default.
        keys = added[table.__name__]["properties"].items()
        optional = {key: {"anyOf": [one, {"type": "null"}]} for key, one in keys if key not in LOCAL_FILES}
        schemas[name] |= {"properties": optional | schemas[name]["properties"], "additionalProperties": False}
    schemas |= {name: one for name, one in added.items() if name not in ("StreamSettings", "WatchSettings")}


def _simplify_tuples(schema: object) -> None:
    """A pair of like things is a list of two. Many tools, schemathesis among them, trip over `prefixItems`."""
    if isinstance(schema, dict):
        if (parts := schema.get("prefixItems")) and all(part == parts[0] for part in parts):
            schema["items"] = schema.pop("prefixItems")[0]
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        _simplify_tuples(part)


def _describe(method: str, path: str, operation: Document) -> None:
    needed, responses = needed_role(method, path), operation["responses"]
    operation["security"] = [{"token": []}, *[{"link": []}] * path.startswith(SIGNED_PATHS)] if needed else []
    if needed == "admin":
        operation["description"] = f"{operation.get('description', '')}\n\nNeeds the admin's token.".strip()
    responses.pop("422", None)
    if path.startswith("/whip/"):
        _describe_whip(method, operation)
    for status in _refusals(method, path, operation):
        refusal = {"description": MEANINGS[status], **content_of("application/json", schema=reference("Error"))}
        responses.setdefault(str(status), refusal)
    if "429" in responses:
        responses["429"]["headers"] = {"Retry-After": {"description": "Seconds", "schema": {"type": "integer"}}}
    operation["responses"] = dict(sorted(responses.items()))


def _refusals(method: str, path: str, operation: Document) -> list[int]:
    if path in HEALTH_PATHS:
        return [503] if path == "/readyz" else []
    needed, has_body = needed_role(method, path), "requestBody" in operation
    negotiates = path.startswith("/whip/") and has_body
    checks_token = bool(needed) or (method, path) == ("POST", SESSION_PATH)
    names_something = "{" in path or path.startswith(SIGNED_PATHS) or (has_body and bool(needed) and path != "/api/ask")
    names_something |= path.startswith("/api/archive")
    applies = {
        400: has_body or "parameters" in operation,
        401: checks_token,
        403: True,
        404: names_something,
        409: needed == "admin",
        412: negotiates and method == "PATCH",
        413: has_body,
        415: negotiates,
        422: negotiates,
        429: checks_token,
        503: True,
    }
    return [status for status, can in applies.items() if can]


def _describe_whip(method: str, operation: Document) -> None:
    text = {"type": "string"}
    if method == "POST":
        operation |= body_of("application/sdp", text)
        location = {"Location": {"description": "The session, for PATCH and DELETE", "schema": text}}
        operation["responses"]["201"] |= content_of("application/sdp", schema=text) | {"headers": location}
    elif method == "PATCH":
        operation |= body_of("application/trickle-ice-sdpfrag", text)
    else:
        operation["responses"]["200"].pop("content", None)
