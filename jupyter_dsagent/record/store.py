"""Results and fitted models by key: in memory, and in the work folder where there is one."""

import math
import threading
from typing import Any

from .folder import WorkFolder
from .result import Result

# Pickled steps and then the pickled model, for each target and fold. Bytes stay inert in the
# kernel, and steps that paths share stay recognisably equal.
Fits = list[list[tuple[bytes, ...]]]

FITS_IN_MEMORY = 128 * 2**20
# Without a folder, memory is the only copy, and what leaves it has to be fitted again.
FITS_WITHOUT_FOLDER = 384 * 2**20


class Store:
    def __init__(self, folder: WorkFolder | None) -> None:
        self._folder = folder
        self._small: dict[str, Any] = {}
        self._fits: dict[str, tuple[float, Fits]] = {}  # each with its path's loss
        self._lock = threading.Lock()

    def borrow(self, other: "Store") -> None:
        """Take over what another store holds in memory, which its folder may have refused."""
        self._small |= {name: value for name, value in other._small.items() if value is not None}
        self._fits |= other._fits

    def result(self, key: str) -> Result | None:
        return self.get(f"result-{key}")

    def put_result(self, result: Result) -> None:
        self.put(f"result-{result.key}", result)

    def get(self, name: str) -> Any:
        if name not in self._small and self._folder is not None:
            # Another thread may have put a value while the folder was read.
            self._small.setdefault(name, self._folder.get(name))
        return self._small.get(name)

    def put(self, name: str, value: object) -> None:
        self._small[name] = value
        if self._folder is not None:
            self._folder.put(name, value)

    def fits(self, key: str) -> Fits | None:
        if held := self._fits.get(key):
            return held[1]
        return self._folder.get(f"fits-{key}") if self._folder else None

    def put_fits(self, key: str, fits: Fits, loss: float = -math.inf) -> None:
        """Keep fitted models. When memory is short, those with the highest loss leave it."""
        cap = FITS_IN_MEMORY if self._folder else FITS_WITHOUT_FOLDER
        if self._folder is not None:
            self._folder.put(f"fits-{key}", fits)
        with self._lock:
            held = self._fits
            held[key] = loss, fits
            while len(held) > 1 and sum(size_of(each) for _, each in held.values()) > cap:
                del held[max(held, key=lambda name: held[name][0])]

    def release_fits(self, key: str) -> None:
        """Free the memory of fitted models that will probably not be asked for."""
        with self._lock:
            self._fits.pop(key, None)


def size_of(fits: Fits) -> int:
    return sum(len(part) for target in fits for fold in target for part in fold)
