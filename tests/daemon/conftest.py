import asyncio
import shutil

import pytest

from framelore.config.settings import load_settings
from framelore.daemon.connect import connect
from tests.daemon.running import SAMPLE

ASKED_DURING_REPLAY = [
    {"id": "someone", "question": "Is anyone there right now?", "at": 4},
    {"id": "carries", "question": "What does the rocket carry?", "at": 8.2},
    {"id": "no cat", "question": "Has a cat shown up yet?", "at": 12},
    {"id": "cat", "question": "How many cats have there been?", "at": 20},
    {"id": "too early", "question": "When does the countdown start?", "at": 30},
]


@pytest.fixture(scope="session")
def replayed_sample(tmp_path_factory, real_workers):
    """The sample's memory, made once with the real models, and the answers that were given on the way."""
    data = tmp_path_factory.mktemp("sample") / "data"

    async def replay():
        async with connect(load_settings(data=data), create=True, workers=real_workers) as client:
            request = {"files": [str(SAMPLE)], "questions": ASKED_DURING_REPLAY}
            return {report["id"]: report async for report in client.replay(request) if "status" in report}

    return data, asyncio.run(replay())


@pytest.fixture
def sample_data(replayed_sample, tmp_path):
    return shutil.copytree(replayed_sample[0], tmp_path / "data")


@pytest.fixture
async def sample(sample_data, real_workers):
    """A client of a copy of the sample's memory."""
    opened, done = asyncio.Future(), asyncio.Event()

    # pytest-asyncio tears a fixture down in another task than it was set up in.
    async def hold():
        async with connect(load_settings(data=sample_data), workers=real_workers) as client:
            opened.set_result(client)
            await done.wait()

    holder = asyncio.create_task(hold())
    await asyncio.wait([opened, holder], return_when=asyncio.FIRST_COMPLETED)
    yield holder.result() if holder.done() else opened.result()
    done.set()
    await holder
