"""A camera's low stream is analysed while its high one is recorded."""

import asyncio
from itertools import pairwise

import pytest

from framelore.config.errors import InputError
from framelore.ingest.types.media import Connected, Faded, Frame, Lost, Sound
from tests.ingest.capture.test_live import only_rises, watching
from tests.ingest.films import H264, Clip, film, number, of_kind
from tests.ingest.sources.rtsp_camera import Picture, ScriptedCamera, Tone
from tests.needs import PATIENCE

LOW, HIGH = Picture(size=(96, 64)), Picture("H265")


async def recorded_as(viewer, picture):
    """A frame that was analysed from the low stream, at a time when that picture was recorded."""
    async with asyncio.timeout(PATIENCE):
        while True:
            seen = await viewer.until(Frame, 3)
            assert seen.image.shape[1] == LOW.size[0]
            kept = await viewer.footage.frame("door", seen.time)
            if kept and kept.image.shape[1] == picture.size[0]:
                return seen


async def either_goes_down(folder):
    with ScriptedCamera(picture=LOW) as low, ScriptedCamera(picture=HIGH) as high:
        async with watching(folder, low.url, record_url=high.url) as viewer:
            first = await recorded_as(viewer, HIGH)
            sent, high.sends = high.sends, set()
            high.hang_up()
            await recorded_as(viewer, LOW)
            high.sends = sent
            last = await recorded_as(viewer, HIGH)
            assert not of_kind(Lost | Faded, viewer.items)
            low.sends = set()
            lost = await viewer.until(Lost)
            low.sends = sent
            await viewer.until(Connected)
            await viewer.until(Frame, 3)

    assert only_rises(viewer.items)
    assert (await viewer.footage.frame("door", lost.time + 2)).image.shape[1] == HIGH.size[0]
    clip = Clip(await viewer.footage.clip("door", first.time, last.time))
    assert clip.codecs == ["h264", "aac"] and clip.duration == pytest.approx(last.time - first.time, abs=0.5)
    assert all(before < after for before, after in pairwise(clip.times))


async def one_has_sound(folder, low_tone, high_tone):
    with ScriptedCamera(picture=LOW, tone=low_tone) as low, ScriptedCamera(picture=HIGH, tone=high_tone) as high:
        async with watching(folder, low.url, record_url=high.url) as viewer:
            seen = await recorded_as(viewer, HIGH)
            while (await viewer.until(Sound)).time < seen.time + 3:
                pass
            (low if low_tone else high).sends = {"video"}
            assert (await viewer.until(Faded)).sense == "hearing"

    clip = Clip(await viewer.footage.clip("door", seen.time + 1, seen.time + 3))
    assert only_rises(viewer.items) and clip.beeps and clip.images[0].shape[1] == HIGH.size[0]


async def high_never_answers(folder):
    with ScriptedCamera(picture=LOW) as low, ScriptedCamera("other") as high:
        async with watching(folder, low.url, record_url=high.url.replace("other", "s3cret")) as viewer:
            seen = await recorded_as(viewer, LOW)
    assert number((await viewer.footage.frame("door", seen.time)).image) == number(seen.image)


async def high_changes_its_codec(folder):
    with ScriptedCamera(picture=LOW) as low, ScriptedCamera(picture=HIGH) as high:
        async with watching(folder, low.url, record_url=high.url) as viewer:
            await recorded_as(viewer, HIGH)
            high.picture = Picture(size=(144, 96))
            await recorded_as(viewer, high.picture)


@pytest.mark.real
async def test_each_stream_stands_in_for_what_the_other_lacks(tmp_path, capfd):
    await asyncio.gather(
        either_goes_down(tmp_path / "down"),
        one_has_sound(tmp_path / "low", Tone(), None),
        one_has_sound(tmp_path / "high", None, Tone()),
        high_never_answers(tmp_path / "locked"),
        high_changes_its_codec(tmp_path / "changed"),
    )
    output = "".join(capfd.readouterr())
    assert "record_url is down" in output and "refused the password" in output and "s3cret" not in output


async def test_record_url_must_be_a_camera_too(tmp_path):
    for wrong in (str(film(tmp_path / "a.mp4", 1, *H264)), "rtps://me:s3cret@127.0.0.1/a"):
        with pytest.raises(InputError, match=r"^streams\.door\.record_url: ") as raised:
            async with watching(tmp_path, "rtsp://127.0.0.1:1/live", record_url=wrong) as viewer:
                await viewer.until(Lost)
        assert "s3cret" not in str(raised.value)
