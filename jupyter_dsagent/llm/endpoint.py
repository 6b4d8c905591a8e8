"""Where a model's name leads: the server, its key and what it can hold."""

import ipaddress
import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from .failures import Unavailable

OPENAI_HOST = "api.openai.com"
OLLAMA_PORT = 11434
# Addresses to listen on, and not to connect to.
EVERY_INTERFACE = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}
# Local servers check no key, but the SDK will not start without one.
PLACEHOLDER_KEY = "no-key"


@dataclass(frozen=True)
class Endpoint:
    """One model on one server. It never holds the key, which stays in the environment."""

    model: str
    url: str
    service: str  # "openai", "azure", "ollama" or "compatible"
    spelling: str = ""  # of the address, where `url` had to complete it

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
            host = os.environ.get("OLLAMA_HOST", "").strip().strip("\"'").rstrip("/")
            if not host and url and _is_loopback(url):
                return cls(rest, url, "ollama")
            spelling = (
                host.rpartition("://")[2] if ":" in host else host and f"{host}:{OLLAMA_PORT}"
            )
            return cls(rest, _ollama_url(host), "ollama", spelling.partition("/")[0])
        if prefix == "azure" and rest and (azure or hosted):
            return cls(rest, azure or "", "azure")
        if azure and not url and not os.environ.get("OPENAI_API_KEY"):
            return cls(name, azure, "azure")
        if url and _is_loopback(url) and _place(url).endswith(f":{OLLAMA_PORT}"):
            return cls(name, url, "ollama")
        return cls(name, url or f"https://{OPENAI_HOST}/v1", "openai" if hosted else "compatible")

    @property
    def place(self) -> str:
        """The host and port, without any password or query that the URL carries."""
        return _place(self.url) or "its server"

    @property
    def written(self) -> str:
        """The place as the user spells it. Replies are recorded under this."""
        return self.spelling.rpartition("@")[2] or self.place

    @property
    def is_ollama(self) -> bool:
        return self.service == "ollama"

    @property
    def is_loopback(self) -> bool:
        return _is_loopback(self.url)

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
        """Return the SDK's asynchronous client. It retries twice, as the headers ask."""
        import openai

        limits: dict[str, Any] = {"timeout": openai.Timeout(seconds, connect=5), "max_retries": 2}
        if self.is_loopback:
            # A proxy would take off this machine what the user means to keep on it.
            direct = dict.fromkeys(("http://", "https://", "all://"))
            limits["http_client"] = openai.DefaultAsyncHttpxClient(mounts=direct)
        if self.service == "azure":
            return openai.AsyncAzureOpenAI(azure_endpoint=self.url, **limits)
        key = None if self.is_ollama else os.environ.get("OPENAI_API_KEY")
        return openai.AsyncOpenAI(base_url=self.url, api_key=key or PLACEHOLDER_KEY, **limits)


def _host(url: str) -> str | None:
    return urlsplit(url).hostname


def _place(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def _is_loopback(url: str) -> bool:
    host = (_host(url) or "").rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _ollama_url(written: str) -> str:
    """Read OLLAMA_HOST as Ollama does. It also tells the server where to listen."""
    scheme, _, rest = written.rpartition("://")
    if rest.count(":") > 1 and not set(rest) & set("[@"):
        rest = f"[{rest}]"  # a bare IPv6 address
    try:
        parts = urlsplit(f"//{rest}")
        port = parts.port or {"http": 80, "https": 443}.get(scheme, OLLAMA_PORT)
    except ValueError:
        raise Unavailable(
            "OLLAMA_HOST is not an address. Write HOST, HOST:PORT or http://HOST:PORT."
        ) from None
    host = EVERY_INTERFACE.get(parts.hostname or "", parts.hostname or "")
    login = "".join(parts.netloc.rpartition("@")[:2])
    place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    return f"{scheme or 'http'}://{login}{place}{parts.path.removesuffix('/v1')}/v1"
