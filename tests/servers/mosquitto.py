"""A real MQTT broker on loopback."""

import signal
import socket
import subprocess
import time

from tests.needs import free_port, program


class Mosquitto:
    def __init__(self, folder, *lines):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._config = folder / "mosquitto.conf"
        # Started as root, it would otherwise become a user who can't read the test's files.
        own = ["user root", f"listener {self.port} 127.0.0.1", *(lines or ["allow_anonymous true"])]
        self._config.write_text("\n".join(own) + "\n")

    def start(self):
        self._process = subprocess.Popen([program("mosquitto"), "-c", self._config], stderr=subprocess.DEVNULL)
        while self._process.poll() is None:
            try:
                return socket.create_connection(("127.0.0.1", self.port)).close()
            except OSError:
                time.sleep(0.05)
        raise RuntimeError("mosquitto did not start")

    def reload(self):
        self._process.send_signal(signal.SIGHUP)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
