"""One HTTP request through the SDK, which a deadline or a stop ends at once."""

import asyncio
import json
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from .endpoint import Endpoint
from .failures import Unavailable, quote
from .rejection import Rejection

POLL_SECONDS = 0.05
LOOK_UP_SECONDS = 3


class Abandoned(Exception):
    """The request was given up before the server answered."""


def post(
    endpoint: Endpoint, request: dict[str, Any], seconds: float, stopped: Callable[[], bool]
) -> dict[str, Any] | Rejection:
    """Return the completion's JSON, or the server's objection.

    The SDK's timeout is per read and per retry, so a trickling server could outlast it. The
    request is therefore a task that we cancel, which also hangs up and stops the generation. It
    has a thread of its own because a kernel's main thread already runs an event loop.
    """
    deadline = time.monotonic() + seconds
    interrupted = threading.Event()

    def over() -> bool:
        return interrupted.is_set() or stopped() or time.monotonic() > deadline

    pool = ThreadPoolExecutor(1, thread_name_prefix="dsagent-llm")
    future = pool.submit(asyncio.run, _until(over, endpoint, request, seconds))
    try:
        while not wait([future], POLL_SECONDS).done:
            if over():
                raise Abandoned
        return future.result()
    finally:
        interrupted.set()
        pool.shutdown(wait=False)


def look_up(endpoint: Endpoint, url: str) -> dict[str, Any]:
    """Get a JSON object from the server, or nothing: a gateway may pass on completions alone."""
    import openai

    async def get() -> Any:
        async with endpoint.connect(LOOK_UP_SECONDS) as client:
            return await client.get(url, cast_to=object, options={"max_retries": 0})

    with ThreadPoolExecutor(1, thread_name_prefix="dsagent-llm") as pool:
        try:
            body = pool.submit(asyncio.run, get()).result()
        except (openai.OpenAIError, ValueError):
            return {}  # the call that follows reports a server that is down
    return body if isinstance(body, dict) else {}


async def _until(
    over: Callable[[], bool], endpoint: Endpoint, request: dict[str, Any], seconds: float
) -> dict[str, Any] | Rejection:
    task = asyncio.ensure_future(_send(endpoint, request, seconds))
    while not task.done():
        if over():
            raise Abandoned  # asyncio.run cancels the task
        await asyncio.wait([task], timeout=POLL_SECONDS)
    return task.result()


async def _send(
    endpoint: Endpoint, request: dict[str, Any], seconds: float
) -> dict[str, Any] | Rejection:
    import openai

    try:
        async with endpoint.connect(seconds + 1) as client:
            response = await client.chat.completions.with_raw_response.create(**request)
    except openai.APIStatusError as error:
        return Rejection.of(error.status_code, error.body or error.message, error.response.headers)
    except openai.APIConnectionError as error:
        remedy = "Check that the server is running, and the address in OPENAI_BASE_URL."
        if endpoint.is_ollama:
            remedy = "Start it with `ollama serve`, or set OLLAMA_HOST."
        raise Unavailable(
            f"Could not connect to the language model at {endpoint.place}. {remedy}"
        ) from error
    except (openai.OpenAIError, UnicodeError) as error:
        raise Unavailable(
            f"The request to {endpoint.place} could not be made; check {endpoint.key_variable} "
            f"and the address. {quote(error)}"
        ) from None
    return _completion(response.text)


def _completion(text: str) -> dict[str, Any] | Rejection:
    """The SDK validates no response, and gateways put pages and errors inside a 200."""
    try:
        body = json.loads(text)
    except ValueError:
        return Rejection.of(200, text or "nothing")
    choices = body.get("choices") if isinstance(body, dict) and not body.get("error") else None
    first = choices[0] if isinstance(choices, list) and choices else None
    if not isinstance(first, dict):
        return Rejection.of(200, body)
    if first.get("error") or first.get("finish_reason") == "error":
        return Rejection.of(200, first)
    return body if isinstance(first.get("message"), dict) else Rejection.of(200, body)
