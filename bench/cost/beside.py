"""This tree or another commit as a command, with the same Python and the same cache of models."""

import os
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.support.meter import run

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Checkout:
    name: str
    folder: Path
    libraries: tuple[Path, ...] = ()
    """Folders that come before what is installed."""

    def run(self, *arguments, env=None):
        """Its own `framelore` command. Its workers find the same code, since they inherit the path."""
        project = tomllib.loads((self.folder / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        module, function = project["scripts"]["framelore"].split(":")
        program = f"import sys, {module}; sys.exit({module}.{function}())"
        path = os.pathsep.join(map(str, [self.folder / ".pkg", *self.libraries]))
        return run([sys.executable, "-P", "-c", program, *arguments], {**(env or {}), "PYTHONPATH": path})


THIS_TREE = Checkout("this tree", ROOT)


@contextmanager
def checked_out(commit, pins):
    """`pins` are requirements, such as av<19, for the libraries of which it needs another version than is installed."""
    with TemporaryDirectory() as folder:
        archive, code, libraries = (Path(folder, name) for name in ("code.tar", "code", "libraries"))
        code.mkdir()
        _must("git", "-C", ROOT, "archive", "--output", archive, commit)
        _must("tar", "-xf", archive, "-C", code)
        if pins:
            uv = (sys.executable, "-m", "uv", "--quiet")
            _must(*uv, "pip", "install", "--python", sys.executable, "--no-deps", "--target", libraries, *pins)
        yield Checkout(commit, code, (libraries,))


def _must(*command):
    if subprocess.run(command).returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed.")
