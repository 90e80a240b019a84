"""The manual's examples, run on a memory that scripted models made."""

import json
import shutil
import subprocess
from contextlib import nullcontext
from pathlib import Path

import pytest

from framelore import Memory
from framelore.daemon.cli.parser import build_parser, main
from framelore.daemon.core.events import Alert
from framelore.daemon.forget_preview import Forgotten
from framelore.ingest.types.images import to_jpeg
from framelore.models.skills import Span
from framelore.query.evaluation.layouts import Own
from tests.daemon.page.rig import STAGES, workers, yard
from tests.ingest.films import ffmpeg
from tests.ingest.stage import backdrop
from tests.manual.pages import PAGES, blocks, commands
from tests.needs import ROOT

START = "2026-03-01T08:00:00Z"
STREAMS = ("door", "lecture", "news", "talk")
FRIGATE = "/media/frigate/recordings/2026-03-14/*/door"


def scripted():
    """To these, the yard's dog is a person."""
    models = workers("person")
    models.functions["read"] = lambda _, passages: [Span("", 0, 0, -20.0)] * len(passages)
    return nullcontext(models)


def use_scripted(patch):
    patch.setattr("framelore.daemon.service.workers_for", lambda *_, **__: scripted())
    # It would take the log from every later test.
    patch.setattr("framelore.daemon.cli.commands.start_logging", lambda _: None)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    (folder / "van.jpg").write_bytes(to_jpeg(backdrop()))
    (settings := folder / "framelore.toml").write_text(f"defaults.stages = {json.dumps(STAGES)}")
    film = yard(folder / "yard.mkv", seconds=10)
    with pytest.MonkeyPatch.context() as patch:
        use_scripted(patch)
        with Memory(folder / "framelore-data", config=settings) as memory:
            for name in STREAMS:
                memory.replay(film, name=name, start=START)
    return folder


@pytest.fixture
def here(made, tmp_path, monkeypatch):
    """A working folder in which the default data folder holds the streams that the examples name."""
    use_scripted(monkeypatch)
    monkeypatch.setenv("FRAMELORE_DEFAULTS__STAGES", json.dumps(STAGES))
    monkeypatch.setenv("FRAMELORE_TIMEZONE", "UTC")
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "here"))


def test_every_command_parses():
    assert len(commands()) > 20
    for arguments in commands():
        build_parser().parse_args(arguments)


def run(page, capsys):
    """What each command printed, but for those that need the page's own cameras."""
    printed = []
    for arguments in commands(page):
        if arguments[0] not in ("serve", "doctor"):
            arguments = [START if word in ("yesterday", "10 minutes ago") else word for word in arguments]
            assert main(arguments) == 0, (arguments, capsys.readouterr().err)
            printed.append(capsys.readouterr().out)
    return printed


@pytest.mark.parametrize("page", ["asking.md", "search.md"])
def test_a_pages_commands_run_one_after_another(page, here, capsys):
    assert all(run(page, capsys))


def test_a_stream_is_added_paused_and_removed(here, capsys):
    for arguments in commands("sources.md")[:4]:
        assert main([word.replace("door", "porch") for word in arguments]) == 0, capsys.readouterr().err


def test_the_guide_for_a_camera_owner(here, capsys):
    *_, incidents, visitor, recap, mode, _ = run("cameras.md", capsys)
    assert "Someone" in incidents and "a person" in visitor and "07:00" in recap and "away" in mode
    assert list(Path().glob("*/door_*.mp4"))


def test_the_guide_for_a_broadcast_monitor(here, capsys):
    *_, mentions, _, transcript = run("broadcasts.md", capsys)
    assert "parcel" in mentions and "parcel" in transcript and Path("parcels.zip").exists()


def test_the_guide_for_a_researcher(here, capsys):
    Path("recordings").mkdir()
    shutil.copy("yard.mkv", "recordings")
    Path("questions.csv").write_text(*blocks("csv", "research.md"))
    *_, answers, memory = run("research.md", capsys)
    values = {row["id"]: row["value"] for row in map(json.loads, answers.splitlines()) if "value" in row}
    assert values == {"q1": 1, "q2": True} and '"sighting"' in memory


def test_frigates_recordings_keep_their_times(here, capsys):
    (folder := Path(FRIGATE.removeprefix("/").replace("*", "18"))).mkdir(parents=True)
    ffmpeg("-i", "yard.mkv", "-map", "0:v", "-c", "copy", folder / "05.09.mp4")
    for arguments in commands("frigate.md")[2:]:
        assert main([word.replace(FRIGATE, str(folder)) for word in arguments]) == 0, capsys.readouterr().err
    assert main(["timeline", "--stream", "door-archive", "--kind", "sighting", "--json"]) == 0
    assert "2026-03-14T18:05:1" in capsys.readouterr().out


def test_the_examples_of_forget_are_understood(here, capsys):
    examples = [arguments for arguments in commands("privacy.md") if arguments[0] == "forget"]
    assert examples
    for arguments in examples:
        assert main([*arguments, "--dry-run"]) == 0, (arguments, capsys.readouterr().err)


def test_a_backup_is_restored_and_read_with_lancedb(here, tmp_path, monkeypatch, capsys):
    (script,) = blocks("sh", "operations.md")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    subprocess.run(["sh", "-ec", script.replace("/new/place", str(elsewhere))], check=True)
    monkeypatch.chdir(elsewhere)
    assert main(["timeline", "--stream", "door", "--kind", "speech"]) == 0
    assert "parcel" in capsys.readouterr().out
    (example,) = blocks("python", "storage.md")
    exec(example, {})
    assert "parcel" in capsys.readouterr().out


def test_the_python_example_is_the_one_that_is_run_with_real_models():
    example = (ROOT / "examples" / "ask.py").read_text()
    assert example in PAGES["api.md"] and example in PAGES["README.md"]


def test_the_json_is_what_it_is_said_to_be():
    examples = [json.loads(block) for block in blocks("json")]
    for key, model in [("watch", Alert), ("expect", Own), ("stretches", Forgotten)]:
        assert [model.model_validate(example) for example in examples if key in example]
