"""A small model behind llama.cpp's server, which scripts/setup-server installs."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection

import pytest

from tests.support.files import ROOT

SERVER_HOME = ROOT / ".venv" / "llama"
_START_SECONDS = 120


@contextmanager
def llama_server(file: str = "model.gguf", port: int = 0, threads: int = 1) -> Iterator[str]:
    program = shutil.which("llama-server", path=f"{os.environ['PATH']}{os.pathsep}{SERVER_HOME / 'bin'}")
    weights = SERVER_HOME / file
    if not program or not weights.exists():
        pytest.skip("llama.cpp's server is not installed; run scripts/setup-server")
    with socket.create_server(("127.0.0.1", port)) as spare:
        port = spare.getsockname()[1]
    # Without --n-predict, a reply that never ends would fill the whole context. Flash attention is slow on a CPU.
    limits = f"--ctx-size 8192 --parallel 1 --n-predict 2048 --threads {threads} --flash-attn off".split()
    command = [program, "--model", str(weights), "--host", "127.0.0.1", "--port", str(port), *limits]
    with tempfile.TemporaryFile("w+") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            if not became_healthy(server, port):
                log.seek(0)
                pytest.fail(f"llama-server did not start:\n{log.read()[-2000:]}")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def became_healthy(server: subprocess.Popen[bytes], port: int) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            connection = HTTPConnection("127.0.0.1", port, timeout=5)
            connection.request("GET", "/health")
            if connection.getresponse().status == 200:
                return True
        time.sleep(0.1)
    return False
