"""A narrator says where a clean room is. The tests of each protocol play that in a loop, and ask about it."""

import asyncio
import re

from tests.daemon.running import eventually
from tests.needs import footage

THEN_SILENCE = ("-af", "volume=0:enable='gt(t,8.4)'")
"""The pause ends the passage. Unbroken speech would be transcribed only after half a minute."""


def sentence():
    """As an input of ffmpeg."""
    return ("-ss", 4.2, "-i", footage("speech_video/nasa_webb_cleanroom.mp4"))


async def evidence_of_its_state(http, stream, pictured=True):
    """Of the right answer. A stream is joined in mid-sentence, and what is said before a key frame has no picture."""
    tried = 0

    async def answered():
        nonlocal tried
        await asyncio.sleep(1)
        speech = (await http.get("/api/timeline", params={"stream": stream, "kind": "speech"})).json()["items"]
        heard = len(re.findall(r"room.*?Maryland", " ".join(item["text"] for item in speech)))
        # A question takes the models from the streams, so each hearing gets one.
        if heard <= tried:
            return None
        tried = heard
        question = {"question": "In which state is the clean room?", "streams": [stream]}
        answer = (await http.post("/api/ask", json=question)).json()
        shown = (one for one in answer["evidence"] if "Maryland" in one["text"] and (one["frame"] or not pictured))
        return "Maryland" in answer["answer"] and next(shown, None)

    return await eventually(answered)
