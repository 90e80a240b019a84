import numpy as np
import pytest

from framelore.config.settings import Settings
from framelore.memory.scenes.captioner import Captioner
from framelore.memory.scenes.monochrome import NO_COLOURS, without_colours
from framelore.memory.store.store import Store
from tests.ingest.stage import RED, backdrop
from tests.scripted import ScriptedServed, scripted_models


@pytest.mark.parametrize("is_served", [False, True])
async def test_a_caption_has_colours_only_by_day(tmp_path, is_served):
    day = backdrop()
    day[40:90, 100:150] = RED
    night = np.repeat(day[..., :1], 3, axis=2)
    served = ScriptedServed((lambda *_: {"caption": "A red car."}) if is_served else None)
    async with Store(tmp_path, Settings()) as store:
        captioner = Captioner("yard", Settings(), store, scripted_models(describe=lambda *_: "A red car."), served)
        assert [(await captioner.describe(0, image, None)).text for image in (day, night)] == ["A red car.", "A car."]
    assert [NO_COLOURS in prompt.instructions for prompt in served.prompts] == [False, True] * is_served


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("A white car is parked beside a dark green bin.", "A car is parked beside a bin."),
        ("A black and white photo of an orange cat.", "A photo of a cat."),
        ("A black-and-white image of a red umbrella.", "An image of an umbrella."),
        (
            "A man in black is beside a gray-haired woman in a red, white and blue top.",
            "A man is beside a woman in a top.",
        ),
        ("A man in black trousers waits.", "A man in trousers waits."),
        ("Red cars pass. The road is grey. White lines cross it.", "Cars pass. Lines cross it."),
        ("A man waits. He is dressed in red.", "A man waits."),
        ("The door is brown and open.", ""),
        ("A bored man reads outside the Red Lion.", "A bored man reads outside the Red Lion."),
    ],
)
def test_colours_are_taken_out_of_words(text, kept):
    assert without_colours(text) == kept
