"""Runs clqd and clq in a temporary folder, away from the machine's own daemon and settings."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import clq
from support import BUILD, CLQ, CLQD, ROOT, wait_until


class Sandbox:
    """A folder with its own XDG directories, and an environment that uses them."""

    def __init__(self, env=None):
        # Not pytest's tmp_path: a socket's path has room for 107 bytes.
        self.dir = Path(tempfile.mkdtemp(prefix="clq-"))
        self.socket = self.dir / "clqd.sock"
        self.env = {
            # Every daemon shares the drivers' caches, as a kernel takes a second to compile.
            "POCL_CACHE_DIR": str(BUILD / "cache/pocl"),
            "CUDA_CACHE_PATH": str(BUILD / "cache/cuda"),
            **{name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"},
            "CLQ_SOCKET": str(self.socket),
        }
        for name in ("CONFIG_HOME", "STATE_HOME", "CACHE_HOME", "RUNTIME_DIR"):
            folder = self.dir / name.split("_")[0].lower()
            folder.mkdir(mode=0o700)
            self.env[f"XDG_{name}"] = str(folder)
        self.env = _merged(self.env, env)

    def run(self, *command, env=None, status=0, timeout=120, **popen):
        """Runs a command and checks its exit status, unless `status` is None.

        `env` adds to the environment; a value of None removes the variable.
        """
        popen = {"cwd": self.dir, "capture_output": True, "errors": "replace", **popen}
        words = [word if isinstance(word, bytes) else str(word) for word in command]
        result = subprocess.run(words, env=_merged(self.env, env), timeout=timeout, **popen)
        assert status in (None, result.returncode), f"exit {result.returncode}: {result.stderr}"
        return result

    def clq(self, *arguments, **options):
        return self.run(CLQ, *arguments, **options)

    def clq_json(self, *arguments, **options):
        return json.loads(self.clq(*arguments, "--json", **options).stdout)

    def close(self):
        shutil.rmtree(self.dir)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()


class Daemon(Sandbox):
    """A running clqd.

    `settings` go under [defaults], `daemon` is a dict for [daemon], and `ini` is appended as it
    is. `prefix` is a command to run clqd under, and `popen` goes to subprocess.Popen.
    """

    def __init__(
        self, ini="", *, daemon=None, env=None, args=(), prefix=(), popen=None, **settings
    ):
        super().__init__(env)
        self.config = self.dir / "clqd.ini"
        self.state_dir = self.dir / "state/clq"
        self.state_dir.mkdir()
        self.process = None
        self._command = [*prefix, CLQD, "--config", self.config, "--socket", self.socket, *args]
        self._popen = popen or {}
        self._connections = []
        self.configure(ini, daemon=daemon, **settings)
        try:
            self.start()
        except BaseException:
            self.close()
            raise

    def configure(self, ini="", *, daemon=None, **settings):
        """Writes the ini file anew. The daemon reads it at its next start or reload."""
        sections = {"daemon": {"state_dir": self.state_dir, **(daemon or {})}, "defaults": settings}
        lines = []
        for section, keys in sections.items():
            lines += [f"[{section}]", *(f"{key} = {value}" for key, value in keys.items())]
        self.config.write_text("\n".join([*lines, ini, ""]))

    def start(self):
        with open(self.dir / "log", "ab") as log:
            self.process = subprocess.Popen(
                [str(word) for word in self._command],
                env=self.env,
                cwd=ROOT,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self._popen,
            )
        wait_until(self._listening)

    def _listening(self):
        assert self.process.poll() is None, f"clqd exited {self.process.returncode}: {self.log()}"
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0

    def stop(self):
        """Sends SIGTERM, and returns the exit status."""
        self.process.terminate()
        try:
            return self.process.wait(20)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def connect(self):
        """A clq.Connection, which is closed with the daemon."""
        self._connections.append(clq.Connection(self.socket))
        return self._connections[-1]

    def devices(self):
        with clq.Connection(self.socket) as conn:
            return conn.devices()

    def log(self):
        return (self.dir / "log").read_text(errors="replace")

    def close(self):
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(super().close)
            for conn in self._connections:
                conn.close()
            if self.process and self.process.poll() is None:
                assert self.stop() == 0, f"clqd did not stop cleanly: {self.log()}"


def _merged(env, changes):
    merged = {**env, **(changes or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}
