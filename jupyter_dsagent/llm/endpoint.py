"""Where a model's name leads: the server, its key and what it can hold."""

import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from .failures import Unavailable

OPENAI_HOST = "api.openai.com"
OLLAMA_PORT = 11434
OLLAMA_CONTEXT = 4_000
# Local servers check no key, but the SDK will not start without one.
PLACEHOLDER_KEY = "no-key"


@dataclass(frozen=True)
class Endpoint:
    """One model on one server. It never holds the key, which stays in the environment."""

    model: str
    url: str
    service: str  # "openai", "azure", "ollama" or "compatible"

    @classmethod
    def named(cls, name: str) -> "Endpoint":
        """Resolve `--llm`: `ollama/NAME`, `azure/DEPLOYMENT` or a name that the URL serves."""
        if not name:
            raise Unavailable("This needs a language model. Add --llm MODEL, or set DSAGENT_LLM.")
        prefix, _, rest = name.partition("/")
        url = os.environ.get("OPENAI_BASE_URL")
        azure = os.environ.get("AZURE_OPENAI_ENDPOINT")
        hosted = not url or _host(url) == OPENAI_HOST
        if prefix == "ollama" and rest:
            # A local model is chosen for privacy, so only a local base URL may redirect it.
            local = url if url and _host(url) in ("localhost", "127.0.0.1", "::1") else None
            return cls(rest, _ollama_url(local), "ollama")
        if prefix == "azure" and rest and (azure or hosted):
            return cls(rest, azure or "", "azure")
        if azure and not url and not os.environ.get("OPENAI_API_KEY"):
            return cls(name, azure, "azure")
        return cls(name, url or f"https://{OPENAI_HOST}/v1", "openai" if hosted else "compatible")

    @property
    def place(self) -> str:
        """The host and port, without any password or query that the URL carries."""
        return urlsplit(self.url).netloc.rpartition("@")[2] or "its server"

    @property
    def context(self) -> int | None:
        """Tokens that prompt and reply must share, where the server would cut them silently."""
        return OLLAMA_CONTEXT if self.service == "ollama" else None

    @property
    def key_variable(self) -> str:
        return "AZURE_OPENAI_API_KEY" if self.service == "azure" else "OPENAI_API_KEY"

    @property
    def timed_out(self) -> str:
        return (
            f"The language model at {self.place} timed out. Check the server, or raise "
            "--llm-budget."
        )

    def check(self) -> None:
        """Raise unless the environment holds what this server needs."""
        if missing := [name for name in self._needed() if not os.environ.get(name)]:
            raise Unavailable(
                f"The language model {self.model!r} needs {' and '.join(missing)} in the "
                "environment. For a server of your own, set OPENAI_BASE_URL or name ollama/MODEL."
            )
        if urlsplit(self.url).scheme not in ("http", "https"):
            raise Unavailable(
                "The language model's address must start with http:// or https://, as in "
                "OPENAI_BASE_URL=http://localhost:8000/v1."
            )

    def _needed(self) -> list[str]:
        if self.service != "azure":
            return ["OPENAI_API_KEY"] if self.service == "openai" else []
        key = [] if os.environ.get("AZURE_OPENAI_AD_TOKEN") else ["AZURE_OPENAI_API_KEY"]
        return ["AZURE_OPENAI_ENDPOINT", "OPENAI_API_VERSION", *key]

    def connect(self, seconds: float) -> Any:
        """Return the SDK's asynchronous client. Its two retries are the only ones."""
        import openai

        limits: dict[str, Any] = {"timeout": openai.Timeout(seconds, connect=5), "max_retries": 2}
        if self.service == "azure":
            return openai.AsyncAzureOpenAI(azure_endpoint=self.url, **limits)
        key = None if self.service == "ollama" else os.environ.get("OPENAI_API_KEY")
        return openai.AsyncOpenAI(base_url=self.url, api_key=key or PLACEHOLDER_KEY, **limits)


def _host(url: str) -> str | None:
    return urlsplit(url).hostname


def _ollama_url(local: str | None) -> str:
    host = os.environ.get("OLLAMA_HOST", "").strip().rstrip("/")
    if not host:
        return local or f"http://127.0.0.1:{OLLAMA_PORT}/v1"
    if "://" not in host:
        host = f"http://{host}" if ":" in host else f"http://{host}:{OLLAMA_PORT}"
    return f"{host}/v1"
