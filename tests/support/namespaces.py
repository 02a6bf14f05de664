"""Network and process namespaces for a whole Hermes, so that it can reach nothing else on this machine.

`hermes gateway stop` of 0.19 ends gateways that it finds in the list of processes, whatever their home.
"""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

# The first process inside. It brings the loopback interface up, and lives until its input is closed.
_FIRST = """
import fcntl, signal, socket, struct, sys
SET_FLAGS, UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # or orphans would linger, and seem to be running
print("ready", flush=True)
sys.stdin.read()
"""
_NEEDS = "a whole Hermes runs only in network and process namespaces of its own"


class Namespaces(ExitStack):
    """Whatever was started inside is killed when the `with` block ends, or when this process dies."""

    def __enter__(self):
        if sys.platform != "linux" or not (shutil.which("unshare") and shutil.which("nsenter")):
            pytest.skip(f"{_NEEDS}, which need Linux, `unshare` and `nsenter`")
        root = os.geteuid() == 0
        unshare = ["unshare", "-npf" if root else "-rnpf", "--mount-proc"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self._owner = subprocess.Popen([*unshare, sys.executable, "-S", "-c", _FIRST], **pipes)
        if not self._owner.stdout.readline():
            pytest.skip(f"{_NEEDS}, which are refused here: {self._owner.communicate()[1].strip()}")
        pid = self._owner.pid
        self._enter = ["nsenter", f"--target={pid}", "--net", "--mount"]
        self._enter += [f"--pid=/proc/{pid}/ns/pid_for_children"]
        self._enter += [] if root else ["--user", "--preserve-credentials"]
        return self

    def __exit__(self, *error):
        self._owner.communicate()
        return super().__exit__(*error)

    def start(self, program, *, cwd, **how):
        """As `Popen`, but the process is `nsenter`, which waits for the program and gives its exit code."""
        command = [*self._enter, "env", f"--chdir={cwd}", *program]
        return self.enter_context(subprocess.Popen(command, **how))
