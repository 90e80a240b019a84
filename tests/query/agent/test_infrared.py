"""What a served model says of colours stands only where its pictures have them."""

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


@pytest.mark.real
@pytest.mark.parametrize("by_day", [True, False])
async def test_no_colour_is_claimed_of_a_monochrome_picture(tmp_path, real_workers, real_models, by_day):
    def reply(role, prompt, schema):
        (shown,) = {int(key) for line in lines(prompt) for key in line.get("picture", {})}
        return {
            "seen": "a gate",
            "answer": "A green gate is shut.",
            "value": True,
            "evidence": [shown],
            "confidence": 3,
        }

    coverage, frame = watched(0, 100)
    frame = replace(frame, end=START + 100, vector=(await real_models.embed_images([DAY]))[0])
    picture = Picture(id=frame.picture, stream="cam", start=START, end=START, jpeg=to_jpeg(DAY if by_day else NIGHT))
    served = ScriptedServed(reply)
    async with asking(tmp_path, real_workers, [coverage, frame, picture], served=served) as ask:
        for question in ("What colour is the gate?", "Is the gate green?"):
            assert (await ask(question)).status == ("answered" if by_day else "unknown")
        answer = await ask("Is the gate shut?")
    assert (answer.value, answer.answer) == (True, "A green gate is shut." if by_day else "A gate is shut.")
