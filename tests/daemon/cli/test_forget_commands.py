"""`forget` and `pin` as a user gives them: on the command line with no daemon, and from Python."""

import asyncio
import os
import pty
import signal
from contextlib import nullcontext
from datetime import UTC, datetime

import pytest
import structlog
from structlog.testing import capture_logs

from framelore import InputError, Memory
from framelore.daemon.cli import admin_commands
from framelore.daemon.cli.parser import main
from tests.daemon.page.rig import workers
from tests.daemon.yard import yard_data

DOOR = datetime(2020, 3, 1, 8, tzinfo=UTC).timestamp()
FORGET = ("forget", "--stream", "yard", "--since", "10")


@pytest.fixture
def data(tmp_path, monkeypatch):
    """The yard's recording, and 20 s of a camera's video, which is far older than `clips.max_hours`."""
    monkeypatch.setattr("framelore.daemon.service.workers_for", lambda *_, **__: nullcontext(workers()))
    folder = asyncio.run(yard_data(tmp_path))
    (door := folder / "clips" / "door").mkdir(parents=True)
    for start in range(int(DOOR), int(DOOR) + 20, 4):
        (door / f"{start}000-{start + 4}000.ts").write_bytes(bytes(188))
    return folder


@pytest.fixture
def run(data, capsys, monkeypatch):
    monkeypatch.setattr("framelore.daemon.cli.commands.start_logging", lambda _: None)

    def command(*arguments):
        capsys.readouterr()
        with capture_logs():
            return main([*arguments, "--data", str(data)]), *capsys.readouterr()

    return command


@pytest.fixture
def keyboard(monkeypatch):
    ours, theirs = pty.openpty()
    with open(theirs) as terminal, open(ours, "wb", buffering=0) as keys:
        monkeypatch.setattr("sys.stdin", terminal)
        yield keys


def test_forget_deletes_only_after_a_yes_and_leaves_other_video_however_old(run, data, keyboard):
    code, preview, _ = run(*FORGET, "--dry-run")
    assert code == 0 and preview.startswith("This would be forgotten:") and "1 sighting" in preview
    for typed in (b"y\xe9s\n", b"\x04"):
        keyboard.write(typed)
        code, out, err = run(*FORGET)
        assert (code, out) == (1, "") and err.startswith(preview) and err.endswith("framelore: Nothing was deleted.\n")

    keyboard.write(b"Yes\n")
    assert run(*FORGET)[:2] == (0, preview.replace("This would be forgotten", "Forgotten"))
    assert len(list(data.glob("clips/door/*"))) == 5


def test_ctrl_c_at_the_prompt_says_that_nothing_was_deleted(run, keyboard, monkeypatch):
    def interrupted(prompt, ask=admin_commands._confirm):
        os.kill(os.getpid(), signal.SIGINT)
        return ask(prompt)

    monkeypatch.setattr(admin_commands, "_confirm", interrupted)
    code, _, err = run(*FORGET)
    assert code == 1 and err.endswith("go on: \nframelore: Nothing was deleted.\n")


def test_forget_without_a_terminal_wants_yes(run):
    code, out, err = run(*FORGET)
    assert (code, out) == (2, "") and "Add --yes" in err


def test_python_previews_unless_it_confirms_and_a_replay_deletes_nothing(data, tmp_path, capsys):
    structlog.reset_defaults()
    capsys.readouterr()
    with Memory(data) as memory:
        with pytest.raises(InputError, match=r"^until: give a time such as"):
            memory.forget(until="yesterday")
        preview = memory.forget(streams=["yard"], since=10)
        assert (preview["done"], preview["records"]["sighting"]) == (False, 1)
        assert memory.forget(streams=["yard"], since=10, confirm=True) == preview | {"done": True}
        assert "sighting" not in memory.forget(streams=["yard"], since=10)["records"]
        memory.replay(tmp_path.parent / "yard.mkv")
    assert len(list(data.glob("clips/door/*"))) == 5
    assert capsys.readouterr().out == ""


def test_a_pin_is_listed_and_comes_off_by_the_times_that_are_shown(run, monkeypatch):
    monkeypatch.setenv("FRAMELORE_TIMEZONE", "UTC")

    def pin(since, until, *flags):
        return run("pin", "--stream", "door", "--since", since, "--until", until, *flags)

    shown = "door  2020-03-01 08:00:02 to 2020-03-01 08:00:07  pinned by a user\n"
    assert pin("2020-03-01T08:00:02.5", "2020-03-01T08:00:06.7") == run("pin") == (0, shown, "")
    assert pin("2020-03-01 08:00:02", "2020-03-01 08:00:07", "--remove")[0] == 0
    assert run("pin") == (0, "", "")
    assert pin("2020-03-02", "2020-03-03") == (2, "", "framelore: No video of door is held for that time.\n")
    assert "as dates and times" in pin("2", "6")[2]
