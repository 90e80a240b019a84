"""What a test needs from outside the repository. Without it the test skips; in CI, a skip fails."""

import os
import shutil
import socket
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
FOOTAGE = Path(os.environ.get("TEST_FOOTAGE", ROOT.parent / "shared" / "footage"))
PATIENCE = 600
"""Seconds, enough for a busy machine. Only a failing test waits this long."""


def footage(name):
    path = FOOTAGE / name
    if not path.exists():
        pytest.skip(f"no footage at {path}: set TEST_FOOTAGE")
    return path


def program(name):
    search = os.pathsep.join([str(ROOT / ".servers" / "bin"), os.environ["PATH"], "/usr/sbin"])
    return shutil.which(name, path=search) or pytest.skip(f"{name} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
