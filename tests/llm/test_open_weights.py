"""A run with a real, very small model behind `transformers serve`.

    pip install torch "transformers[serving]" requests
    pytest -m optin tests/llm/test_open_weights.py

TRANSFORMERS_CLI names the `transformers` program, if it is in another environment.
"""

import os
import shutil
import socket
import subprocess
import time
import urllib.request

import psutil
import pytest

from jupyter_dsagent import solve
from jupyter_dsagent.llm.ledger import Ledger
from tests.llm.test_planning import QUICK, loans, only

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
START_SECONDS = 600


@pytest.fixture
def real_server(monkeypatch, tmp_path):
    program = os.environ.get("TRANSFORMERS_CLI") or shutil.which("transformers")
    assert program, __doc__
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    address, log = f"http://127.0.0.1:{port}", tmp_path / "server.log"
    flags = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    # PyTorch's threads wait on each other, which on a busy machine makes it many times slower.
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    with log.open("w") as output:
        command = [program, "serve", MODEL, *flags]
        process = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _is_up(address):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(1)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{address}/v1")
        monkeypatch.delenv("OPENAI_API_KEY", raising=False)
        yield
    finally:
        # The server generates in a process of its own.
        for child in psutil.Process(process.pid).children(recursive=True):
            child.kill()
        process.kill()
        process.wait()


def _is_up(address):
    try:
        urllib.request.urlopen(f"{address}/health", timeout=5).close()
    except OSError:
        return False
    return True


@pytest.mark.optin
def test_the_run_finishes_whatever_the_model_writes(real_server, monkeypatch):
    # So small a model rambles up to any cap, which takes minutes on a CPU.
    monkeypatch.setattr("jupyter_dsagent.llm.client.REPLY_TOKENS", 100)
    options = QUICK | {"llm": MODEL, "llm_budget": 3_000, "llm_tokens": 3_000, "alternatives": 1}
    run = solve(loans(), "late", "Predict who pays late.", **options | only("features"))
    ledger = Ledger(run.snapshot().notes)
    print(ledger.transcript(), ledger.summary(), run.leaderboard, sep="\n")
    assert any(call.reply and call.prompt_tokens for call in ledger.calls)
    assert ledger.spent <= 3_000
    assert run.model.predict(loans(5)).shape == (5,)
