"""A scripted chat server on loopback, for the real SDK to talk to."""

import json
import os
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

KEY = "sk-test-0123456789abcdef"
USAGE = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}


@dataclass
class Response:
    body: object
    status: int = 200
    # Without it, the SDK would back off for a second between its retries.
    headers: dict = field(default_factory=lambda: {"retry-after-ms": "1"})
    delay: float = 0.0


def completion(content, finish="stop", usage=USAGE, delay=0.0, **message):
    message = {"role": "assistant", "content": content, **message}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return Response({"object": "chat.completion", "choices": [choice], "usage": usage}, delay=delay)


def error(status, message, code=None):
    return Response({"error": {"message": message, "code": code}}, status)


def fenced(code):
    return f"```python\n{code}\n```"


def prompt_of(request):
    return request["messages"][-1]["content"]


def by_title(replies, otherwise='{"plans": []}'):
    """Answer by the start of a prompt's first line. A list is used up in order, to its last."""

    def answer(request):
        title = prompt_of(request).removeprefix("# ")
        reply = next((v for k, v in replies.items() if title.startswith(k)), otherwise)
        if isinstance(reply, list):
            return reply.pop(0) if len(reply) > 1 else reply[0]
        return reply

    return answer


class Server(ThreadingHTTPServer):
    """`answer` maps a request's JSON to a `Response`, or to the text of a completion."""

    def __init__(self, answer=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.pages = {}  # what a GET of each path gives
        self.requests, self.headers, self.paths = [], [], []
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def script(self, *replies):
        self.answer = by_title({"": list(replies)})

    @property
    def prompts(self):
        return [prompt_of(request) for request in self.requests]

    @property
    def titles(self):
        return [prompt.partition("\n")[0].removeprefix("# ") for prompt in self.prompts]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


@contextmanager
def serving(answer=None):
    """Run a server, with the environment pointing at it and at no other."""
    with Server(answer) as server, mock.patch.dict(os.environ):
        for name in ("AZURE_OPENAI_ENDPOINT", "OLLAMA_HOST", "DSAGENT_LLM"):
            os.environ.pop(name, None)
        # This server speaks plain HTTP, yet each call would parse that file's certificates.
        os.environ.pop("SSL_CERT_FILE", None)
        os.environ.update(OPENAI_BASE_URL=server.url, OPENAI_API_KEY=KEY)
        yield server


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        page = self.server.pages.get(self.path)
        self._send(Response(page) if page else error(404, "page not found"))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        self.server.headers.append(self.headers)
        self.server.paths.append(self.path)
        response = self.server.answer(request)
        if isinstance(response, str):
            response = completion(response)
        if not self.server.closing.wait(response.delay):
            self._send(response)

    def _send(self, response):
        is_text = isinstance(response.body, str)
        content = (response.body if is_text else json.dumps(response.body)).encode()
        self.send_response(response.status)
        kind = "text/html" if is_text else "application/json"
        for name, value in {"content-type": kind, **response.headers}.items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
