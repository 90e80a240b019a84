import asyncio
import csv
import io
import json
import socket
import subprocess
import sys
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from framelore.config.errors import InputError
from framelore.daemon.core.output import csv_line
from framelore.daemon.core.parsing import BadMessage, read_question_file, to_question
from framelore.daemon.core.stream_names import named_sources
from tests.daemon.page.rig import daemon
from tests.daemon.running import SAMPLE, framelore
from tests.daemon.yard import yard_data
from tests.needs import ROOT, free_port


def assert_refused(done, cause, code=2):
    assert (done.returncode, done.stdout) == (code, "")
    assert cause in done.stderr and "Traceback" not in done.stderr and done.stderr.endswith("\n")


def test_help_imports_no_library():
    script = "import sys, framelore.daemon.cli.parser as cli; cli.build_parser(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pydantic", "torch", "av", "lancedb"} & set(loaded)


def test_mistakes_get_one_short_error(tmp_path):
    data = ["--data", tmp_path / "data"]
    assert_refused(framelore("ask", "Anyone?", *data), "no memory")
    assert_refused(framelore("replay", tmp_path / "gone.mp4", *data, "--json"), "gone.mp4")
    assert_refused(framelore("replay", SAMPLE, "--start", "20260301", *data), "start: give a time")
    assert_refused(framelore("ask", "Anyone?", "--server", f"http://127.0.0.1:{free_port()}"), "No answer", code=1)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert_refused(framelore("serve", "--port", taken.getsockname()[1], *data), "in use")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["replay", "rtsp://me:hunter2@127.0.0.1/door"], "framelore serve"),
        (["rtsp://me:hunter2@127.0.0.1/door"], "invalid choice"),
        (["timeline", "door=rtsp://me:hunter2@127.0.0.1/door"], "unrecognized arguments"),
        (["streams", "--server", "http://me:hunter2/x@127.0.0.1"], "--server"),
    ],
)
def test_a_url_in_the_wrong_place_is_refused_without_its_password(arguments, cause, tmp_path):
    done = framelore(*arguments, cwd=tmp_path)
    assert_refused(done, cause)
    assert "hunter2" not in done.stderr


async def test_a_time_is_read_in_the_daemons_zone_unless_the_command_has_its_own(tmp_path):
    async with daemon(await yard_data(tmp_path), timezone="Pacific/Honolulu") as http:
        (yard,) = (await http.get("/api/streams")).json()["items"]
        there = datetime.fromisoformat(yard["start"]).astimezone(ZoneInfo("Pacific/Honolulu")) + timedelta(hours=1)
        asked = ["timeline", "--until", f"{there:%d %B %Y %I:%M%p}", "--server", http.base_url, "--json"]
        (own := tmp_path / "own.toml").write_text('timezone = "UTC"')
        assert (await asyncio.to_thread(framelore, *asked)).stdout
        assert not (await asyncio.to_thread(framelore, *asked, "-c", own)).stdout


def test_a_model_that_cannot_be_had_is_named(tmp_path):
    (config := tmp_path / "framelore.toml").write_text(
        f'models.detector = "{tmp_path}/none"\ndefaults.stages = ["sightings"]'
    )
    assert_refused(framelore("replay", SAMPLE, "-c", config, "--data", tmp_path / "data"), "models.detector", code=1)


@pytest.mark.real
def test_exact_search_prints_csv_and_json(sample_data):
    search = ["search", "--exact", "rocket OR countdown", "--data", sample_data]
    table = list(csv.DictReader(io.StringIO(framelore(*search, "--csv").stdout)))
    assert [round(float(row["offset"]) / 10) for row in table] in ([0, 5], [1, 5])
    assert [json.loads(line)["text"] for line in framelore(*search, "--json").stdout.splitlines()] == [
        row["text"] for row in table
    ]


@pytest.mark.real
def test_the_python_example_answers(sample_data, tmp_path):
    sample_data.rename(tmp_path / "framelore-data")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    done = subprocess.run([sys.executable, "examples/ask.py"], cwd=tmp_path, capture_output=True, text=True)
    assert "wind" in done.stdout, done.stderr


def test_a_spreadsheet_cell_is_never_a_formula():
    assert csv_line(["=SUM(A1)", " @x", "plain, too", -1.5]) == "'=SUM(A1),' @x,\"plain, too\",-1.5"


def test_a_question_file_saved_on_windows_loses_only_its_bad_row(tmp_path):
    (path := tmp_path / "q.jsonl").write_bytes(b'\xef\xbb\xbf{"question": "A?"}\r\n\r\n{"id": 7}\r\n{"question": "B?"}')
    first, bad, last = read_question_file(path)
    assert (first.question, last.question) == ("A?", "B?")
    assert isinstance(bad, BadMessage) and bad.question_id == 7 and "line 3: question" in str(bad)


def test_streams_are_named_without_their_secrets():
    sources = ["door=rtsp://a/b?x=1", "rtsp://me:p@ss@cam.local/key=1", "rtsp://cam.local/2", "clips/Front Yard.mp4"]
    named = named_sources(sources)
    assert list(named) == ["door", "cam-local", "cam-local-2", "Front-Yard"]
    assert named["door"] == {"url": "rtsp://a/b?x=1"}
    assert list(named_sources(["me:hunter2@cam.local", "rtsp:/me:hunter2@cam.local"])) == ["stream", "stream-2"]
    with pytest.raises(InputError, match="Two streams"):
        named_sources(["a=x", "a=y"])


@pytest.mark.parametrize("moment", ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00"])
def test_a_time_at_the_end_of_the_calendar_is_refused(moment):
    with pytest.raises(BadMessage, match="year"):
        to_question({"question": "Anyone?", "at": moment})
