"""A chat server on this machine that plays back recorded replies, so that no key is needed."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def serve(answer):
    """Point the openai SDK at a new server. `answer` maps messages to a reply, or to None."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
            if (reply := answer(messages)) is None:
                body = {"error": f"No reply was recorded for {title(messages)!r}."}
            else:
                body = {"choices": [{"message": {"content": reply}, "finish_reason": "stop"}]}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ["OPENAI_BASE_URL"] = f"http://127.0.0.1:{server.server_port}/v1"


def replay(recording):
    """Serve a file of replies. They go by a prompt's title, since its scores vary between runs."""
    replies = json.loads(Path(recording).read_text(encoding="utf-8"))
    unused = {name: iter(texts) for name, texts in replies.items()}
    serve(lambda messages: next(unused.get(title(messages), iter(())), None))


def title(messages):
    return messages[-1]["content"].partition("\n")[0].removeprefix("# ")
