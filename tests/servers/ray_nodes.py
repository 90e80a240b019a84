"""Ray nodes on the loopback of a network namespace of their own, where their open ports reach nobody."""

import asyncio
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
from platformdirs import user_cache_path

from tests.needs import ROOT, program

# Ray would put an outside address in place of 127.0.0.1.
ADDRESS = "127.0.0.2:6379"


async def in_own_network(scenario, *arguments):
    """Run an async function of a test module there. It fails by raising."""
    call = f"test.{scenario.__name__}(*{list(map(str, arguments))!r})"
    code = f"import asyncio, {scenario.__module__} as test; asyncio.run({call})"
    alone = [program("unshare"), "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    script = ["sh", "-c", '"$0" link set lo up && exec "$@"', program("ip"), sys.executable, "-c", code]
    environment = {
        **os.environ,
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        # Otherwise a driver looks for its route to the internet, to learn its own address.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    child = await asyncio.create_subprocess_exec(*alone, *script, cwd=ROOT, env=environment)
    try:
        assert await child.wait() == 0
    finally:
        if child.returncode is None:
            kill_family(child.pid)


def kill_family(pid):
    parent = psutil.Process(pid)
    for process in [parent, *parent.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


class Nodes:
    """The first that is started is the head."""

    def __init__(self):
        self.running = []
        # pytest's folders have names that are too long for a socket's path.
        self._folder = tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True)

    def __enter__(self):
        # Without this file a head asks the clouds' metadata addresses where it runs, even with usage stats off.
        Path(self._folder.name, "ray_bootstrap_config.yaml").write_text("{}")
        return self

    def __exit__(self, *_):
        self.kill_all()
        self._folder.cleanup()

    async def start(self, cpus):
        folder = self._folder.name
        head = ["--head", "--include-dashboard=false", "--disable-usage-stats", f"--temp-dir={folder}"]
        command = [
            Path(sys.executable).with_name("ray"),
            "start",
            "--block",
            *([f"--address={ADDRESS}"] if self.running else head),
            f"--num-cpus={cpus}",
            "--num-gpus=0",
            f"--node-ip-address=127.0.0.{2 + len(self.running)}",
            "--object-store-memory=100000000",
        ]
        environment = {
            "HF_HOME": str(user_cache_path("huggingface")),
            **os.environ,
            "HOME": folder,
            "XDG_CACHE_HOME": str(user_cache_path()),
            "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path]),
            "PYTHONUNBUFFERED": "1",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
            "RAY_worker_niceness": "0",
            # It would judge by the memory that other tests are using.
            "RAY_memory_monitor_refresh_ms": "0",
        }
        node = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.running.append(node)
        await asyncio.to_thread(_wait_for_start, node)
        return node

    def kill(self, node):
        """As a power cut would: nothing of it says goodbye."""
        self.running.remove(node)
        kill_family(node.pid)
        node.wait()
        node.stdout.close()

    def kill_all(self):
        for node in reversed(self.running):
            self.kill(node)
        # With this file a new head would take any Ray on the machine, such as another test's, for its own.
        Path(self._folder.name, "ray_current_cluster").unlink(missing_ok=True)


def processes_of(node):
    return psutil.Process(node.pid).children(recursive=True)


def _wait_for_start(node):
    said = []
    for line in node.stdout:
        said.append(line)
        if "Ray runtime started" in line:
            return
    raise AssertionError("".join(said))
