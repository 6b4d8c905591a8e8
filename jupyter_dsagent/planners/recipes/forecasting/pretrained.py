"""Chronos, where the `pretrained` extra is installed."""

import importlib.util
import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass

from .cells import Draft
from .shape import Shape

FILES = ("config.json", "model.safetensors")
CONTEXTS = (2_048, 1_024, 512, 256, 128, 64)
PATCH = 16  # steps to a token
IMPORT_SECONDS = 5.0
# The share of the search's processor time that one model may plan on.
SHARE = 0.25


@dataclass(frozen=True)
class Pretrained:
    name: str
    repository: str
    megabytes: int
    token_seconds: float
    reads_known: bool


MODELS = (
    Pretrained("model/chronos_bolt", "amazon/chronos-bolt-small", 191, 7e-4, False),
    Pretrained("model/chronos_2", "amazon/chronos-2", 478, 3e-3, True),
)
_downloads: dict[str, Future[None]] = {}


def pretrained(
    shape: Shape, core_seconds: float, workers: int
) -> Iterator[tuple[Pretrained, Draft]]:
    """Yield each model that can read enough of the past in its share of the time."""
    if importlib.util.find_spec("chronos") is None:
        return
    layout, steps = shape.layout, shape.table.panel.end
    # The mean of the deciles stands for the mean.
    levels = [0.5] if shape.wants_median else [tenth / 10 for tenth in range(1, 10)]
    fewest = min(max(3 * max((s for s in layout.seasons if s <= 168), default=1), 64), steps)
    for model in MODELS:
        known = shape.numbers_known if model.reads_known else []
        ahead = math.ceil(layout.horizon / PATCH) if model.reads_known else 0
        for context in (each for each in CONTEXTS if each >= fewest):
            tokens = (1 + len(known)) * (math.ceil(min(context, steps) / PATCH) + 1 + ahead)
            seconds = shape.windows * tokens * model.token_seconds
            if seconds <= SHARE * core_seconds:
                values = {"context": context, "known": known, "levels": levels} | vars(model)
                seconds += IMPORT_SECONDS * min(workers, len(shape.table.split.folds))
                yield model, Draft(model.name, values, seconds, "chronos")
                break


def download(model: Pretrained, notify: Callable[[str], None]) -> Future[None]:
    """Fetch the weights in the background, once, after saying so."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    def fetch(done: Future[None]) -> None:
        try:
            for file in missing:
                hf_hub_download(model.repository, file)
        except Exception as error:  # noqa: BLE001 - the search goes on, and is told why
            done.set_exception(error)
        else:
            done.set_result(None)

    running = _downloads.get(model.repository)
    if running is not None and not running.done():
        return running
    missing = [f for f in FILES if not isinstance(try_to_load_from_cache(model.repository, f), str)]
    done = _downloads[model.repository] = Future()
    if missing:
        notify(f"Downloading {model.repository} ({model.megabytes} MB) from Hugging Face, once.")
        threading.Thread(target=fetch, args=(done,), daemon=True).start()
    else:
        done.set_result(None)
    return done
