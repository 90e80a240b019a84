"""Both adapters, each with a real model."""

from typing import Literal

import numpy as np
import pytest
from pydantic import BaseModel, Field

from framelore.config.models import ModelSettings
from framelore.config.settings import Settings
from framelore.models.chat import EndpointRefused, Prompt, Usage
from framelore.models.served.router import ModelServers
from framelore.models.workers.pool import LocalWorkers
from tests.servers import llama

pytestmark = pytest.mark.real


class Colour(BaseModel):
    # Given colours to choose from, so small a model takes the first.
    colour: str = Field(max_length=20)
    sure: Literal["yes", "no"]


RED = np.full((360, 640, 3), (255, 0, 0), np.uint8)
INSTRUCTIONS = "Answer the question."


async def ask(served, workers, folder, *material, max_tokens=30):
    usage = Usage()
    async with ModelServers(Settings(served=served), workers, folder / "tokens.json") as servers:
        return await servers.ask("answer", Prompt(INSTRUCTIONS, material, max_tokens), Colour, ["door"], usage), usage


@pytest.fixture(scope="module")
def workers():
    """Its own, so that the chat model's memory is given back."""
    with LocalWorkers(ModelSettings()) as workers:
        yield workers


@pytest.fixture(params=["server", "in process"])
def served(request):
    if request.param == "server":
        return request.getfixturevalue("llama_server")
    return {"transformers": llama.MODEL, "timeout_seconds": 500}


async def test_the_model_sees_a_picture_and_keeps_to_the_schema(served, workers, tmp_path):
    reply, usage = await ask(served, workers, tmp_path, RED, "What colour is the picture?")
    assert reply.colour.lower() == "red"
    assert served.get("image_tokens", 64) + 20 < usage.prompt_tokens < 300
    assert usage.completion_tokens > 0 and not usage.degraded


async def test_a_reply_cut_at_its_limit_is_not_used(served, workers, tmp_path):
    reply, usage = await ask(served, workers, tmp_path, "What colour is grass? <image>", max_tokens=2)
    assert reply is None
    assert usage.degraded == ["answer: the reply was cut off at its token limit"]


async def test_a_wrong_key_is_a_settings_error(llama_server, tmp_path):
    with pytest.raises(EndpointRefused, match=r"401.*Check api_key"):
        await ask(llama_server | {"api_key": "wrong"}, None, tmp_path, "What colour is grass?")


async def test_a_context_smaller_than_stated_is_a_settings_error(llama_server, tmp_path):
    with pytest.raises(EndpointRefused, match=r"400.*context_tokens"):
        await ask(llama_server | {"context_tokens": 100_000}, None, tmp_path, "green " * 20_000)


async def test_a_folder_with_no_model_is_a_settings_error(workers, tmp_path):
    with pytest.raises(EndpointRefused, match="served: transformers: can't load"):
        await ask({"transformers": str(tmp_path)}, workers, tmp_path, "What colour is grass?")
