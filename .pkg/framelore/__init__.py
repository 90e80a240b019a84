"""framelore gives a live video stream a memory. The names here are its whole Python API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from framelore.config.errors import FrameloreError, InputError
    from framelore.daemon.api import Memory
    from framelore.query.types.messages import Answer

__all__ = ["Answer", "FrameloreError", "InputError", "Memory"]

_HOMES = {
    "Answer": "query.types.messages",
    "FrameloreError": "config.errors",
    "InputError": "config.errors",
    "Memory": "daemon.api",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line and the workers start quickly.
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"framelore.{_HOMES[name]}"), name)
