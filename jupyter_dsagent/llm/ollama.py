"""What Ollama's own interface tells, and its compatible one does not."""

import re
from typing import Any

from .endpoint import Endpoint
from .transport import look_up

LEAST_CONTEXT = 4_000  # its default on a small machine, where it cuts a longer prompt silently
CLOUD_TAG = re.compile(r":(.*-)?cloud$")


def is_cloud(endpoint: Endpoint) -> bool:
    """Whether a local Ollama passes the prompts on. A copy of a cloud model has any name."""
    if CLOUD_TAG.search(endpoint.model):
        return True
    return endpoint.is_ollama and bool(_listing(endpoint, "tags").get("remote_host"))


def loaded_context(endpoint: Endpoint) -> int | None:
    """The context that the model has now. Until its first reply, it may not be loaded."""
    tokens = _listing(endpoint, "ps").get("context_length")
    return tokens if isinstance(tokens, int) and tokens > 0 else None


def _listing(endpoint: Endpoint, name: str) -> dict[str, Any]:
    body = look_up(endpoint, f"{endpoint.url.rstrip('/').removesuffix('/v1')}/api/{name}")
    names = endpoint.model.lower(), f"{endpoint.model.lower()}:latest"
    models = [model for model in body.get("models") or () if isinstance(model, dict)]
    return next((model for model in models if str(model.get("name")).lower() in names), {})
