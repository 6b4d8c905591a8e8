"""Results and fitted models by key: in memory, and in the work folder where there is one."""

import threading
from typing import Any

from .folder import WorkFolder
from .result import Result

# Pickled steps and then the pickled model, for each target and fold. Bytes stay inert in the
# kernel, and steps that paths share stay recognisably equal.
Fits = list[list[tuple[bytes, ...]]]

FITS_IN_MEMORY = 256 * 2**20


class Store:
    def __init__(self, folder: WorkFolder | None) -> None:
        self._folder = folder
        self._small: dict[str, Any] = {}
        self._fits: dict[str, Fits] = {}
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
            self._small[name] = self._folder.get(name)
        return self._small.get(name)

    def put(self, name: str, value: object) -> None:
        self._small[name] = value
        if self._folder is not None:
            self._folder.put(name, value)

    def fits(self, key: str) -> Fits | None:
        if key in self._fits or self._folder is None:
            return self._fits.get(key)
        return self._folder.get(f"fits-{key}")

    def put_fits(self, key: str, fits: Fits) -> None:
        if self._folder is not None:
            self._folder.put(f"fits-{key}", fits)
        with self._lock:
            self._fits[key] = fits
            # Without a folder, memory is the only copy.
            while self._folder and sum(map(size_of, self._fits.values())) > FITS_IN_MEMORY:
                del self._fits[next(iter(self._fits))]

    def release_fits(self, key: str) -> None:
        """Free the memory of fitted models that will probably not be asked for."""
        with self._lock:
            self._fits.pop(key, None)


def size_of(fits: Fits) -> int:
    return sum(len(part) for target in fits for fold in target for part in fold)
