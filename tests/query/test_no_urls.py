"""Frames and clips are named by reference below the daemon, which alone knows their URLs."""

import re
from importlib.resources import files
from pathlib import Path

import pytest

URL_CODE = re.compile(r"/api\b|\burllib\b")


@pytest.mark.parametrize("package", ["query", "memory"])
def test_no_url_is_built_or_parsed(package):
    sources = list(Path(str(files(f"framelore.{package}"))).rglob("*.py"))
    assert sources
    assert [path for path in sources if URL_CODE.search(path.read_text(encoding="utf-8"))] == []
