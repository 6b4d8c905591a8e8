"""The real SDK against the ways in which compatible servers really answer."""

import os
import socket
import time
from dataclasses import replace

import pytest

from jupyter_dsagent.llm.client import Client
from jupyter_dsagent.llm.endpoint import Endpoint
from jupyter_dsagent.llm.failures import BadReply, OutOfTime, Refused, Unavailable
from jupyter_dsagent.llm.ledger import Ledger
from jupyter_dsagent.llm.prompt import TEXT, Prompt, estimate_tokens, leading, record
from jupyter_dsagent.record.folder import WorkFolder
from jupyter_dsagent.settings import Options
from tests.llm.server import Response, completion, error

VALUES = {"task": "t", "words": "", "description": "", "paths": "1. a", "count": 1}
PROMPT = Prompt("select", {**VALUES, "plans": "p"})
LONG = Prompt("select", {**VALUES, "plans": leading([f"plan number {i}" for i in range(5000)])})
STRICT = replace(PROMPT, schema=record(answer=TEXT))


def client(ledger=None, llm="m", **options):
    said = []
    made = Client(Options(llm=llm, **options), ledger or Ledger(), said.append)
    made.said = said
    return made


def size(request):
    return sum(estimate_tokens(message["content"]) for message in request["messages"])


def test_sends_the_minimum(server):
    server.script("hello")
    assert client().ask(PROMPT) == "hello"
    assert set(server.requests[0]) == {"model", "messages", "max_tokens"}
    assert server.headers[0]["authorization"] == f"Bearer {os.environ['OPENAI_API_KEY']}"


def test_a_local_server_needs_no_key(server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    server.script("hello")
    assert client().ask(PROMPT) == "hello"


def test_openai_needs_a_key_and_is_told_not_to_store(server, monkeypatch):
    monkeypatch.setattr("jupyter_dsagent.llm.endpoint.OPENAI_HOST", "127.0.0.1")
    server.script("hello")
    client().ask(PROMPT)
    assert server.requests[0]["store"] is False
    assert "max_completion_tokens" in server.requests[0]
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(Unavailable, match="needs OPENAI_API_KEY"):
        client().ask(PROMPT)


def test_azure(server, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url.removesuffix("/v1"))
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key-123")
    monkeypatch.delenv("OPENAI_API_VERSION", raising=False)
    with pytest.raises(Unavailable, match="OPENAI_API_VERSION"):
        client(llm="azure/mine").ask(PROMPT)
    monkeypatch.setenv("OPENAI_API_VERSION", "2024-10-21")
    server.script("hello")
    assert client(llm="azure/mine").ask(PROMPT) == "hello"
    assert server.paths == ["/openai/deployments/mine/chat/completions?api-version=2024-10-21"]
    assert server.headers[0]["api-key"] == "azure-key-123"


def test_ollama_fits_its_context_and_never_gets_the_key(server):
    server.script("hello")
    asker = client(llm="ollama/qwen")
    asker.ask(LONG)
    [request] = server.requests
    assert request["model"] == "qwen"
    assert size(request) + request["max_tokens"] <= 4000
    assert request["messages"][-1]["content"].endswith('{"ranking": [number, ...]}')
    assert os.environ["OPENAI_API_KEY"] not in server.headers[0]["authorization"]
    assert "may have cut the prompt" in asker.said[-1]  # it claimed to have read 100 tokens


def test_ollama_is_not_redirected_to_a_hosted_server(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.invalid/v1")
    assert Endpoint.named("ollama/qwen").url == "http://127.0.0.1:11434/v1"


@pytest.mark.parametrize(
    ("response", "message", "requests"),
    [
        (error(401, "Incorrect API key provided: sk-test-0123"), "refused the API key", 1),
        (Response([{"error": {"message": "API key not valid"}}], 400), "refused the API key", 1),
        (error(429, "You exceeded your current quota", "insufficient_quota"), "quota", 3),
        (error(402, "Payment required"), "quota", 1),
        (error(429, "Slow down"), "limits the rate", 3),
        (error(404, "no such model"), "has no model 'm'", 1),
        (Response({"error": "model crashed"}, 503), "HTTP 503.*model crashed", 3),
        (Response("<html>Bad gateway</html>", 502), "HTTP 502", 3),
    ],
)
def test_a_lasting_failure_is_named_and_ends_the_calls(server, response, message, requests):
    server.script(response)
    asker = client()
    for prompt in (STRICT, LONG):
        with pytest.raises(Unavailable, match=message) as raised:
            asker.ask(prompt)
    assert len(server.requests) == requests
    assert "sk-test" not in str(raised.value) + asker.ledger.transcript()


@pytest.mark.parametrize(
    ("response", "failure", "message"),
    [
        (error(400, "filtered", "content_filter"), Refused, "content filter"),
        (completion("half", "content_filter"), Refused, "content filter"),
        (completion(None, refusal="I will not"), Refused, "I will not"),
        (Response("<html>Log in</html>"), BadReply, "Log in"),
        (Response({"error": {"message": "provider fell over"}}), BadReply, "fell over"),
        (Response({"choices": []}), BadReply, "in place of a reply"),
        (completion("half", "error"), BadReply, "in place of a reply"),
    ],
)
def test_a_lost_reply_is_not_retried_and_does_not_end_the_calls(server, response, failure, message):
    server.script(response, "fine")
    asker = client()
    with pytest.raises(failure, match=message):
        asker.ask(STRICT)
    assert asker.ask(PROMPT) == "fine"
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "response",
    [
        completion("def step(X):\n    ret", "length"),
        completion(None, reasoning_content="def step(X): ..."),
        completion("", "length", reasoning="hmm"),
        completion("<think>def step(X): ..."),
    ],
)
def test_a_cut_off_reply_raises_the_cap_once_and_is_never_used(server, response):
    server.script(response)
    with pytest.raises(BadReply, match=r"cut off|empty"):
        client().ask(PROMPT)
    first, second = (request["max_tokens"] for request in server.requests)
    assert second > first


@pytest.mark.parametrize("text", ["<think>no</think>\nyes", "no</think>yes"])
def test_inline_thoughts_are_dropped(server, text):
    server.script(text)
    assert client().ask(PROMPT) == "yes"


def test_a_passing_failure_is_retried_by_the_sdk(server):
    server.script(error(429, "Slow down"), error(500, "Oops"), "fine")
    assert client().ask(PROMPT) == "fine"


def test_the_name_of_the_cap_is_swapped_and_remembered(server):
    refusal = error(400, "Unsupported parameter: 'max_tokens'", "unsupported_parameter")
    server.answer = lambda request: refusal if "max_tokens" in request else "fine"
    asker = client()
    assert asker.ask(PROMPT) == asker.ask(LONG) == "fine"
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    "refusal",
    [Response({"error": "'response_format.type' is wrong"}, 400), Response({"detail": "?"}, 422)],
)
def test_a_refused_schema_falls_back_to_plain_text(server, refusal):
    server.answer = lambda request: refusal if "response_format" in request else "fine"
    asker = client()
    assert asker.ask(STRICT) == asker.ask(STRICT) == "fine"
    assert ["response_format" in request for request in server.requests] == [True, False, False]


@pytest.mark.parametrize(
    "words",
    [
        "This model's maximum context length is 2048 tokens",
        "the request exceeds the available context size",
        "prompt is too long: 5000 tokens",
    ],
)
def test_an_overflow_shrinks_the_prompt_once(server, words):
    server.script(error(400, words), "fine")
    assert client().ask(LONG) == "fine"
    assert size(server.requests[1]) < 0.7 * size(server.requests[0])
    server.script(error(400, words))
    with pytest.raises(Unavailable, match="overflows the context"):
        client().ask(LONG)
    assert len(server.requests) == 4


def test_a_dead_server(server, monkeypatch):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))  # ours, and never listening
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{bound.getsockname()[1]}/v1")
        with pytest.raises(Unavailable, match="Could not connect"):
            client().ask(PROMPT)


def test_a_stalling_server_costs_only_the_time_allowed(server):
    server.script(completion("late", delay=600))
    asker, deadline = client(llm_budget=1), time.monotonic() + 0.2
    with pytest.raises((OutOfTime, Unavailable), match="timed out"):
        asker.ask(PROMPT, lambda: deadline - time.monotonic())
    with pytest.raises(Unavailable, match="timed out"):
        asker.ask(PROMPT)
    assert time.monotonic() < deadline + 30
    assert "tokens: unknown" in asker.ledger.summary()


def test_usage_is_the_servers_count_or_unknown(server):
    hidden_reasoning = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 50}
    server.script(completion("a", usage=hidden_reasoning), completion("b", usage=None))
    asker = client()
    asker.ask(PROMPT)
    assert asker.ledger.summary() == "Language model tokens: 50 in 1 call (select 50)."
    asker.ask(LONG)
    assert "tokens: unknown, about" in asker.ledger.summary()


def test_the_token_cap_is_never_passed(server):
    server.script(completion("a", usage={"prompt_tokens": 200, "completion_tokens": 200}))
    asker = client(llm_tokens=500)
    asker.ask(PROMPT)
    assert size(server.requests[0]) + server.requests[0]["max_tokens"] <= 500
    with pytest.raises(Unavailable, match="--llm-tokens"):
        asker.ask(PROMPT)
    assert len(server.requests) == 1


def test_the_cap_holds_where_the_server_counts_more_than_we_do(server):
    def greedy(request):
        counts = int(1.2 * size(request)), request["max_tokens"]
        return completion("a", usage={"prompt_tokens": counts[0], "completion_tokens": counts[1]})

    server.answer = greedy
    asker = client(llm_tokens=500)
    asker.ask(PROMPT)
    assert 400 < asker.ledger.spent <= 500


def test_replies_are_cached_and_the_key_is_never_stored(server, tmp_path):
    key = os.environ["OPENAI_API_KEY"]
    server.script(f"your key is {key}")
    said = []
    for _ in range(2):
        folder = WorkFolder(tmp_path, warn=pytest.fail)
        asker = client(Ledger(folder.entries(), folder.append, folder))
        assert asker.ask(PROMPT) == "your key is <key>"
        said += asker.said
    assert len(server.requests) == len(said) == 1
    assert server.prompts[0] in asker.ledger.transcript()
    assert not any(key.encode() in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())
