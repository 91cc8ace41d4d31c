"""Firefox, driven by its own protocol. Playwright needs a patched build or a newer one than Debian's."""

import json
import os
import signal
import socket
import subprocess
from contextlib import contextmanager

from harness import PATIENCE, wait_until

_PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,  # so that it calls no other host
    "network.proxy.type": 0,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
    "browser.download.folderList": 2,
}


class Firefox:
    def __init__(self, connection):
        self._stream = connection.makefile("rwb")
        self._received()  # its greeting
        self.send("NewSession", timeouts={"implicit": PATIENCE * 1000})

    def send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, answer = self._received()
        assert not error, error
        return answer.get("value") if isinstance(answer, dict) else answer

    def _received(self):
        length = b""
        while (digit := self._stream.read(1)) not in b":":
            length += digit
        return json.loads(self._stream.read(int(length)))

    def find(self, path):
        """By XPath, once it is there."""
        return next(iter(self.send("FindElement", using="xpath", value=path).values()))

    def click(self, path):
        self.send("ElementClick", id=self.find(path))

    def type(self, path, text):
        self.send("ElementSendKeys", id=self.find(path), text=text)

    def evaluate(self, expression):
        return self.send("ExecuteScript", script=f"return {expression}", args=[])


@contextmanager
def firefox(program, folder):
    """Its downloads go to `folder`."""
    (profile := folder / "profile").mkdir()
    preferences = _PREFERENCES | {"browser.download.dir": str(folder)}
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, env=os.environ | {"HOME": str(folder)}, start_new_session=True, **quiet)

    def port():
        assert process.poll() is None, "Firefox did not start"
        return (file := profile / "MarionetteActivePort").exists() and file.read_text()

    try:
        with socket.create_connection(("127.0.0.1", int(wait_until(port))), 2 * PATIENCE) as connection:
            yield Firefox(connection)
    finally:
        if process.returncode is None:  # Not reaped, so the group's id is still ours.
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
