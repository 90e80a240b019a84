"""What each caller may do. A route that is not named here needs a token, and the admin's unless it only reads."""

from typing import Literal

Role = Literal["admin", "reader"]

ROLE = "framelore.role"
"""The key in a request's scope."""
SESSION_PATH = "/api/session"
MCP_PATH = "/mcp"
HEALTH_PATHS = ("/healthz", "/readyz")
READING_METHODS = ("GET", "HEAD", "OPTIONS")
READING_POSTS = ("/api/ask", "/api/search", "/api/archive", "/api/watches/test", MCP_PATH)
TOOL_PATHS = "/api/tools/"
"""No tool changes anything."""


def needed_role(method: str, path: str) -> Role | None:
    """None where the route is open to all. A WebSocket counts as a GET."""
    reads = method in READING_METHODS
    if path == SESSION_PATH or (reads and (path in (*HEALTH_PATHS, "/") or path.startswith("/static/"))):
        return None
    asks = method == "POST" and (path in READING_POSTS or path.startswith(TOOL_PATHS))
    return "reader" if reads or asks else "admin"
