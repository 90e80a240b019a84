"""A served model is told which of its pictures have no colours."""

from dataclasses import replace

import numpy as np
import pytest

from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.observations import Picture
from tests.query.agent.rig import lines
from tests.query.street import START, asking, watched
from tests.scripted import ScriptedServed

DAY = np.kron(np.random.default_rng(0).integers(0, 255, (6, 8, 3)), np.ones((40, 40, 1))).astype(np.uint8)
NIGHT = np.repeat(DAY[..., :1], 3, axis=2)


@pytest.mark.parametrize("by_day", [True, False])
async def test_a_monochrome_frame_is_marked(tmp_path, by_day):
    coverage, frame = watched(0, 100)
    frame = replace(frame, end=START + 100)
    picture = Picture(id=frame.picture, stream="cam", start=START, end=START, jpeg=to_jpeg(DAY if by_day else NIGHT))
    served = ScriptedServed(lambda *_: {"seen": "", "answer": "I can't tell.", "confidence": 1})
    async with asking(tmp_path, None, [coverage, frame, picture], served=served) as ask:
        await ask("Is anyone there?")
    (prompt,) = served.prompts
    assert any(line.get("no_colours") for line in lines(prompt)) != by_day
    assert "no_colours" in prompt.instructions
