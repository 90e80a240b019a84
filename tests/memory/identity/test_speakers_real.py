"""Whisper and the speaker encoder on a labelled meeting."""

import pytest

from bench.speakers import labelled
from tests.needs import footage

pytestmark = pytest.mark.real


async def test_two_voices_of_a_meeting_are_told_apart(real_models, capsys):
    assert await labelled(footage("speakers/ami_dev01.ogg"), real_models)
    assert "2 speakers of 2" in capsys.readouterr().out
