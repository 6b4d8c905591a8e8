"""The habits of particular servers, in their own words, against the real SDK."""

import time

import pytest

from jupyter_dsagent.llm.endpoint import Endpoint
from jupyter_dsagent.llm.failures import BadReply, OutOfTime, Refused, Unavailable
from jupyter_dsagent.llm.habits import PROMPT_TOKENS
from jupyter_dsagent.llm.ledger import Ledger
from jupyter_dsagent.plans.fingerprint import digest
from jupyter_dsagent.record.folder import WorkFolder
from tests.llm.server import Response, Server, completion, error
from tests.llm.test_client import LONG, PROMPT, client, size

QUOTA = "You exceeded your current quota, please check your plan and billing details."


def caps(server):
    return [r.get("max_tokens") or r["max_completion_tokens"] for r in server.requests]


def thinker(needs):
    def answer(request):
        if request["max_tokens"] < needs and request.get("reasoning_effort") != "none":
            return completion("", "length", reasoning="Let me think")
        return "fine"

    return answer


def gemini(limit, seconds):
    violation = {"quotaId": f"GenerateRequests{limit}PerProjectPerModel-FreeTier"}
    message = f"{QUOTA} Please retry in {seconds}s."
    body = {"code": 429, "message": message, "details": [{"violations": [violation]}]}
    return Response([{"error": body}], 429)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("jupyter_dsagent.llm.client.PAUSES", (0.01, 0.01))


@pytest.mark.parametrize("name", ["m", "ollama/m"])
@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
def test_a_prompt_for_this_machine_passes_no_proxy(server, monkeypatch, name, variable):
    server.script("direct")
    with Server(lambda request: "by proxy") as proxy:
        for exception in ("NO_PROXY", "no_proxy", "http_proxy"):
            monkeypatch.delenv(exception, raising=False)
        monkeypatch.setenv(variable, proxy.url.removesuffix("/v1"))
        assert client(llm=name).ask(PROMPT) == "direct"


@pytest.mark.parametrize(
    ("name", "leaves"),
    [("qwen3", False), ("big:120b-cloud", True), ("big:cloud", True), ("copy", True)],
)
def test_ollamas_cloud_is_not_taken_for_local(server, name, leaves):
    copy = {"name": "copy:latest", "remote_host": "https://ollama.invalid"}
    server.pages["/api/tags"] = {"models": [{"name": "qwen3:latest"}, copy]}
    server.script("fine")
    asker = client(llm=f"ollama/{name}")
    asker.ask(PROMPT)
    assert ("leaves this machine" in asker.said[0]) == leaves
    assert ("decides what it keeps" in asker.said[0]) == leaves


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        (":11434", "http://127.0.0.1:11434/v1"),
        ('"0.0.0.0:8080"', "http://127.0.0.1:8080/v1"),
        ("::", "http://[::1]:11434/v1"),
        ("[::]:9", "http://[::1]:9/v1"),
        ("gpu.invalid", "http://gpu.invalid:11434/v1"),
        ("https://gpu.invalid/ollama/", "https://gpu.invalid:443/ollama/v1"),
    ],
)
def test_ollamas_address_is_read_as_ollama_reads_it(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert Endpoint.named("ollama/m").url == url


def test_an_address_to_listen_on_reaches_the_server_and_its_recorded_replies(
    server, monkeypatch, tmp_path
):
    monkeypatch.setenv("OLLAMA_HOST", written := f"0.0.0.0:{server.server_port}")
    ledger = Ledger(folder=WorkFolder(tmp_path, warn=pytest.fail))
    ledger.remember(digest("m", written, PROMPT.essence(PROMPT_TOKENS)), "recorded")
    server.script("new")
    assert [client(ledger, "ollama/m").ask(p) for p in (PROMPT, LONG)] == ["recorded", "new"]
    assert server.headers[0]["host"].startswith("127.0.0.1:")


def test_ollama_is_told_not_to_think_or_to_think_less(server):
    server.answer = thinker(needs=100_000)
    assert client(llm="ollama/m").ask(PROMPT) == "fine"
    refusal = error(400, 'think value "none" is not supported for this model')
    server.answer = lambda request: refusal if "reasoning_effort" in request else "fine"
    assert client(llm="ollama/m").ask(PROMPT) == "fine"
    assert [r.get("reasoning_effort") for r in server.requests[1:]] == ["none", "low", None]


def test_ollamas_context_is_the_one_that_it_has_loaded(server):
    def load_and_think(request):
        server.pages["/api/ps"] = {"models": [{"name": "m:latest", "context_length": context}]}
        return thinker(needs=10_000)({"max_tokens": request["max_tokens"]})

    server.answer, context = load_and_think, 32_768
    assert client(llm="ollama/m").ask(LONG) == "fine"
    assert size(server.requests[0]) + caps(server)[0] <= 4_000 < caps(server)[1]
    server.pages["/api/ps"]["models"][0]["context_length"] = context = 2_048
    with pytest.raises(BadReply, match="OLLAMA_CONTEXT_LENGTH"):
        client(llm="ollama/m").ask(LONG)
    [request] = server.requests[2:]
    assert size(request) + request["max_tokens"] <= 2_048


@pytest.mark.parametrize(("name", "expected"), [("gpt-5", [25_000]), ("m", [2_000, 25_000])])
def test_a_reasoning_model_gets_room_to_reason(server, name, expected):
    server.answer = thinker(needs=20_000)
    assert client(llm=name).ask(PROMPT) == "fine"
    assert caps(server) == expected


def test_a_cut_off_request_is_never_bought_again_and_a_setting_raises_the_cap(server):
    server.answer = thinker(needs=40_000)
    asker = client()
    for prompt in (PROMPT, LONG):
        with pytest.raises(BadReply, match=r"25,000 tokens.*--llm-reply-tokens"):
            asker.ask(prompt)
    with pytest.raises(BadReply, match="--llm-tokens"):
        client(llm_tokens=1_500).ask(PROMPT)
    assert client(llm_reply_tokens=50_000).ask(PROMPT) == "fine"
    assert caps(server)[:3] + caps(server)[4:] == [2_000, 25_000, 25_000, 50_000]


@pytest.mark.parametrize(
    "words",
    [
        "'max_tokens' or 'max_completion_tokens' is too large: {cap}. This model's maximum "
        "context length is 6000 tokens and your request has {count} input tokens",
        "This model's maximum context length is 6000 tokens. However, you requested {total} "
        "tokens ({count} in the messages, {cap} in the completion). Please reduce the length",
        "This model's maximum context length is 6000 tokens. However, you requested {cap} output "
        "tokens and your prompt contains at least {least} input tokens",
        "max_tokens is too large: {cap}. This model supports at most 1500 completion tokens",
    ],
)
def test_a_cap_that_is_too_large_costs_the_prompt_nothing(server, words):
    def vllm(request):
        cap, count = request["max_tokens"], int(1.15 * size(request))
        if cap + count <= 6_000:
            return "fine"
        return error(400, words.format(cap=cap, count=count, total=cap + count, least=6_001 - cap))

    server.answer = vllm
    asker = client(llm_reply_tokens=8_000)
    assert asker.ask(LONG) == "fine"
    calls = len(server.requests)
    assert asker.ask(LONG) == "fine"
    assert len(server.requests) == calls + 1
    assert len({size(request) for request in server.requests}) == 1


@pytest.mark.parametrize(
    ("limit", "times"),
    [
        (Response({"error": {"code": 429, "message": "Provider returned error"}}), 2),
        (Response({"choices": [{"error": {"code": 502, "message": "Upstream"}}]}), 1),
        (gemini("PerMinute", 0.01), 4),
        (Response({"message": "Too many tokens, please wait before trying again."}, 429), 4),
        (error(400, "ThrottlingException: Too many tokens, please wait"), 2),
    ],
)
def test_a_short_rate_limit_is_waited_out(server, limit, times):
    server.script(*[limit] * times, "fine")
    assert client().ask(LONG) == "fine"
    assert all(request == server.requests[0] for request in server.requests)


def test_the_wait_is_as_long_as_the_server_asks_and_never_past_the_time_left(server):
    server.script(*[gemini("PerMinute", 0.6)] * 3, "fine", gemini("PerMinute", 11.8))
    asker, started = client(), time.monotonic()
    assert asker.ask(PROMPT) == "fine"
    assert time.monotonic() - started > 0.6
    with pytest.raises(OutOfTime, match="wait of 12 s"):
        asker.ask(LONG, lambda: 10)
    assert asker.failure is None


@pytest.mark.parametrize(
    ("limit", "message"),
    [(gemini("PerDay", 11), "daily limit"), (gemini("PerMinute", 0.01), "still limits the rate")],
)
def test_a_limit_that_stays_is_named(server, limit, message):
    server.script(limit)
    with pytest.raises(Unavailable, match=message):
        client().ask(PROMPT)


def test_a_refusal_in_words_is_not_recorded(server, tmp_path):
    server.script("I'm sorry, but I can't help with that.", "I can't tell from the record.")
    asker = client(Ledger(folder=WorkFolder(tmp_path, warn=pytest.fail)))
    with pytest.raises(Refused, match="can't help"):
        asker.ask(PROMPT)
    assert asker.ask(PROMPT) == asker.ask(PROMPT) == "I can't tell from the record."
    assert len(server.requests) == 2
