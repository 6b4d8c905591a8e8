"""A real kernel, spoken to as a front end without the extension does."""

import ast
import os
from contextlib import contextmanager
from dataclasses import dataclass

from jupyter_client.manager import start_new_kernel

PATIENCE = 300

# Only a plan that sees `code % 2` can find the last term.
SETUP = """%load_ext jupyter_dsagent
import numpy as np, pandas as pd
rng = np.random.default_rng(0)
df = pd.DataFrame({
    "age": rng.integers(18, 80, 240),
    "spend $": rng.gamma(2, 50, 240).round(2),
    "region": rng.choice(["north", "south", "east"], 240),
    "code": rng.integers(0, 5000, 240),
})
odds = (df["age"] - 50) / 12 + (df["region"] == "north") + 3 * (df["code"] % 2) - 2
df["bought"] = (odds + rng.logistic(size=240) > 0).astype(int)"""
QUICK = "--budget 600 --folds 3 --models linear --skip preprocess --skip tune --skip features"
FIRST = f"%%dsagent df --target bought {QUICK}"
PARITY = '%%dsagent plan features/parity\ndef step(X):\n    return X.assign(odd=X["code"] % 2)'
PREDICT = "print(model.predict_proba(df)[:5, 1].round(6).tolist())"
FORGET_RUNS = """magics = get_ipython().magics_manager.registry["DSAgent"]
magics.notebook = type(magics.notebook)(get_ipython(), magics.changed_defaults)"""


@dataclass
class Reply:
    failed: bool
    text: str
    html: str
    payloads: list[dict]

    @property
    def inserted(self):
        return [payload["text"] for payload in self.payloads]


class Kernel:
    def __init__(self, manager, client):
        self.manager, self.client = manager, client

    def send(self, code, on_message=lambda message: None, **metadata):
        content = {"code": code, "silent": False, "allow_stdin": False, "stop_on_error": False}
        request = self.client.session.msg("execute_request", content, metadata=metadata)
        self.client.shell_channel.send(request)
        outputs, stream = {}, None
        for message in self._answers(request, self.client.get_iopub_msg):
            on_message(message)
            content = message["content"]
            if content.get("execution_state") == "idle":
                break
            key = content.get("transient", {}).get("display_id") or message["msg_id"]
            if message["msg_type"] == "stream":
                # One `print` can arrive in two messages, which a front end joins.
                if stream != content["name"]:
                    stream, outputs[key] = content["name"], {"text/plain": ""}
                next(reversed(outputs.values()))["text/plain"] += content["text"]
            elif not message["msg_type"].startswith("comm"):
                stream = stream if key in outputs else None
                outputs[key] = content.get("data") or {"text/plain": _traceback(content)}
        reply = next(self._answers(request, self.client.get_shell_msg))["content"]
        text, html = (
            "\n".join(filter(None, (data.get(kind) for data in outputs.values())))
            for kind in ("text/plain", "text/html")
        )
        return Reply(reply["status"] != "ok", text, html, reply.get("payload", []))

    def run(self, code, **details):
        reply = self.send(code, **details)
        assert not reply.failed, reply.text
        return reply

    def mistake(self, code, **details):
        """Return the message of a cell that must fail, briefly."""
        reply = self.send(code, **details)
        assert reply.failed and reply.text.startswith("UsageError"), reply.text
        return reply.text

    def value(self, expression):
        return ast.literal_eval(self.run(f"print(repr({expression}))").text)

    def complete(self, code):
        return self.client.complete(code, reply=True, timeout=PATIENCE)["content"]["matches"]

    def restart(self):
        self.manager.restart_kernel()
        self.client.wait_for_ready(PATIENCE)

    @staticmethod
    def _answers(request, receive):
        while True:
            message = receive(timeout=PATIENCE)
            if message["parent_header"].get("msg_id") == request["msg_id"]:
                yield message


def _traceback(content):
    return "\n".join(content.get("traceback", ()))


@contextmanager
def started_kernel(folder, every_core=False):
    """A kernel that sees one core starts one worker, which saves seconds."""
    environment = os.environ | ({} if every_core else {"LOKY_MAX_CPU_COUNT": "1"})
    manager, client = start_new_kernel(startup_timeout=PATIENCE, cwd=str(folder), env=environment)
    try:
        yield Kernel(manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
