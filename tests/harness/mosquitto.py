import getpass
import os
import shutil
import signal
import socket
import subprocess

from harness.waiting import free_port, wait_for


class Mosquitto:
    """Mosquitto's defaults, but for a long queue, so that a slow test machine drops nothing."""

    def __init__(self, folder, **settings):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.log = folder / f"mosquitto-{self.port}.log"
        self._config = folder / f"mosquitto-{self.port}.conf"
        settings = {
            "listener": f"{self.port} 127.0.0.1",
            "user": getpass.getuser(),
            "allow_anonymous": "true",
            "max_queued_messages": 2_000_000,
            **settings,
        }
        self._config.write_text(
            "".join(f"{key} {value}\n" for key, value in settings.items() if value is not None)
        )
        self._process = None

    def start(self):
        program = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")
        with self.log.open("a") as log:
            self._process = subprocess.Popen([program, "-c", self._config], stdout=log, stderr=log)
        wait_for(self._listening, what=self.log.read_text)
        return self

    def reload(self):
        self._process.send_signal(signal.SIGHUP)

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
