"""Running `streamer live`, and talking to it, on loopback."""

import io
import json
import os
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import psutil
from media import COMMAND
from PIL import Image

LIGHT = ["--size", "320x180", "--brush", "2", "--engine", "openvino", "--port", "0"]


def eventually(check, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def decode(jpeg):
    return np.asarray(Image.open(io.BytesIO(jpeg)))


class Live:
    def __init__(self, process, log_path):
        self.process, self._log_path = process, log_path
        eventually(
            lambda: re.search("The studio is at.*\n", self.log) or process.poll() is not None, 90
        )
        found = re.search(r"(http://\S+?/)(#token=(\S+))?\n", self.log)
        assert found, self.log
        self.url, self.token = found[1], found[3]
        self.socket_url = self.url.replace("http", "ws") + "api/"

    @property
    def log(self):
        return self._log_path.read_text()

    def fetch(self, path, method="GET", body=None, **headers):
        headers = {"Content-Type": "application/json"} | headers
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        request = Request(self.url + path, data, headers, method=method)
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=20) as response:
                return response.status, response.read()
        except HTTPError as error:
            return error.code, error.read()

    def ask(self, path, method="GET", body=None):
        status, content = self.fetch(f"api/{path}", method, body)
        assert status == 200, content
        return json.loads(content)

    def paints(self, frames):
        """Wait for so many more."""
        before = self.ask("state")["stats"]["frames"]
        eventually(lambda: self.ask("state")["stats"]["frames"] >= before + frames)

    def snapshot(self):
        return decode(self.fetch("api/snapshot")[1])

    def stop(self):
        self.process.terminate()
        return self.process.wait(20)


def end_with_compilers(process):
    """They would outlive it, and take a core from the next test."""
    children = []
    with suppress(psutil.Error):
        children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    for child in children:
        with suppress(psutil.Error):
            if "streamer.live.outputs.relay" not in child.cmdline():
                child.kill()


@contextmanager
def live(*arguments, stdout=subprocess.DEVNULL):
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        command = [*COMMAND, "live", *LIGHT, *map(str, arguments)]
        told = os.environ | {"PYTHONFAULTHANDLER": "1"}
        with subprocess.Popen(command, stdout=stdout, stderr=log, env=told) as process:
            try:
                yield (session := Live(process, Path(log.name)))
                assert "Traceback" not in session.log, session.log
            except Exception as error:
                error.add_note(f"exit status {process.poll()}, log:\n{Path(log.name).read_text()}")
                raise
            finally:
                end_with_compilers(process)
