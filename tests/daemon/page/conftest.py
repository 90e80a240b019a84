import pytest
import pytest_asyncio

from tests.daemon.page.rig import browser, yard
from tests.daemon.streams.webrtc.rig import only_loopback

__all__ = ["only_loopback"]


@pytest_asyncio.fixture(scope="package", loop_scope="session")
async def chromium():
    """For the tests that are marked with the rig's BROWSER. Each tab has cookies and storage of its own."""
    async with browser() as launched:
        yield launched


@pytest.fixture(scope="package")
def film(tmp_path_factory):
    return yard(tmp_path_factory.mktemp("film") / "yard.mkv")
