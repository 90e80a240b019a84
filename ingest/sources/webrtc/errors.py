"""Apart from `sdp.py`, so that catching one does not import aiortc."""

from framelore.config.errors import InputError


class Unsupported(InputError):
    """A session description is valid, but asks for what can't be done."""
