"""A small memory made with scripted models, in which a dog crosses a yard twice, and ways to reach it."""

import shutil
from contextlib import asynccontextmanager

import httpx

from framelore.config.settings import load_settings
from framelore.daemon.connect import connect
from framelore.daemon.lifecycle import daemon_app
from framelore.daemon.service import open_service
from tests.daemon.page.rig import STAGES, workers, yard

ADMIN, READER = "sesame", "peek"
TOKENS = {"token": ADMIN, "read_token": READER}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


async def yard_data(tmp_path):
    """A copy. The memory is made once for each test run."""
    made = tmp_path.parent / "yard-memory"
    if not made.exists():
        settings = load_settings(data=tmp_path / "first", defaults={"stages": [*STAGES, "speech"]})
        async with connect(settings, create=True, workers=workers()) as client:
            reports = [report async for report in client.replay({"files": [str(yard(tmp_path.parent / "yard.mkv"))]})]
        assert not [report for report in reports if report.get("type") == "failure"]
        settings.data.rename(made)
    return shutil.copytree(made, tmp_path / "data")


@asynccontextmanager
async def application(data, **flags):
    """The routes in this process. It listens nowhere, whatever `host` says, and runs no stream."""
    async with open_service(load_settings(data=data, **flags), workers()) as service:
        app = daemon_app(service, "key")
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as http:
            yield app, http
