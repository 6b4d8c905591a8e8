"""Fetch a pretrained model's weights beside the search, after saying so."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass

from ..base import Probe

# How much of the time left may go to waiting for a download.
PATIENCE = 0.1


@dataclass(frozen=True)
class Weights:
    """Files of a repository on Hugging Face."""

    repository: str
    files: tuple[str, ...]
    megabytes: int


_downloads: dict[Weights, Future[None]] = {}


def download(weights: Weights, notify: Callable[[str], None]) -> Future[None]:
    """Fetch what is missing in the background, once."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    def fetch(done: Future[None]) -> None:
        try:
            for file in missing:
                hf_hub_download(name, file)
        except Exception as error:  # noqa: BLE001 - the search goes on, and is told why
            done.set_exception(error)
        else:
            done.set_result(None)

    name, running = weights.repository, _downloads.get(weights)
    if running is not None and not running.done():
        return running
    missing = [f for f in weights.files if not isinstance(try_to_load_from_cache(name, f), str)]
    done = _downloads[weights] = Future()
    if missing:
        notify(f"Downloading {name} ({weights.megabytes} MB) from Hugging Face, once.")
        threading.Thread(target=fetch, args=(done,), daemon=True).start()
    else:
        done.set_result(None)
    return done


def has_arrived(plan: str, weights: Future[None], probe: Probe) -> bool:
    """Wait a little, and tell the user if the plan has to be left out."""
    wait([weights], PATIENCE * probe.seconds_left())
    if not weights.done():
        probe.notify(f"The weights of {plan} are still downloading. A later search tries it.")
    elif error := weights.exception():
        probe.notify(f"{plan} was left out, since its download failed: {error!s:.200}")
    return weights.done() and weights.exception() is None
