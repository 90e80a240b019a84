"""What a recording says, or is called, reaches a terminal or a spreadsheet as plain text."""

import csv
import io
import json
import re
from contextlib import nullcontext

import pytest
from structlog.testing import capture_logs

from framelore.daemon.cli.parser import main
from tests.daemon.page.rig import workers
from tests.ingest.films import H264, film

SAID = "=parcel \x1b]0;title\x07 here\x08\x9b2J \N{RIGHT-TO-LEFT OVERRIDE}now"
STEERING = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\N{RIGHT-TO-LEFT OVERRIDE}]")


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("framelore.daemon.service.workers_for", lambda *_, **__: nullcontext(workers()))
    monkeypatch.setattr("framelore.daemon.cli.commands.start_logging", lambda _: None)
    monkeypatch.setenv("FRAMELORE_DEFAULTS__STAGES", '["speech", "key_frames"]')

    def command(*arguments):
        with capture_logs():
            main([*arguments, "--data", str(tmp_path / "data")])
        out, err = capsys.readouterr()
        # A progress bar returns to the start of its line.
        assert not STEERING.search(out + err.replace("\r", ""))
        return out + err

    return command


def test_no_command_passes_a_control_character_on(run, tmp_path):
    (card := tmp_path / "card").mkdir()
    film(card / "a\x1b[2J.mp4", 3, *H264, sound=False).with_suffix(".srt").write_text(
        f"1\n00:00:01,000 --> 00:00:02,000\n{SAID}\n"
    )
    (card / "torn\x1b[2J.mp4").write_text("torn")
    (card / "notes\x07.txt").write_text("notes")
    replayed = run("replay", str(card), "--ask", "Did anyone say parcel?")
    assert all(part in replayed for part in ("A: Yes", "torn [2J.mp4", "notes .txt"))
    assert "parcel" in run("timeline", "--kind", "speech")
    assert "parcel" in run("export", "--format", "srt")
    (row,) = csv.DictReader(io.StringIO(run("search", "--exact", "parcel", "--csv")))
    assert "parcel" in row["text"] and not row["text"].startswith("=")
    assert "parcel" in json.loads(run("timeline", "--kind", "speech", "--json"))["text"]
