"""A shared value, pickled once, whose arrays all workers on a machine map from one file."""

import contextlib
import mmap
import pickle
import uuid
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

Frames = Sequence[bytes | memoryview]

ALIGNMENT = 64


def to_frames(value: object) -> Frames:
    """Return the pickle of `value` followed by its arrays' memory, which is not copied."""
    buffers: list[pickle.PickleBuffer] = []
    head = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return [head, *(buffer.raw() for buffer in buffers)]


@dataclass(frozen=True)
class Parcel:
    """Where each frame lies in a file, or in `content` itself when the disk had no room."""

    content: Path | bytes
    spans: tuple[tuple[int, int], ...]

    def read(self) -> memoryview:
        """Return the content. Writing to it changes a private copy of the pages touched."""
        if isinstance(self.content, bytes):
            return memoryview(bytearray(self.content))
        with self.content.open("rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))

    def frames(self) -> Frames:
        content = self.read()
        return [content[start:stop] for start, stop in self.spans]

    def open(self) -> Any:
        head, *buffers = self.frames()
        return pickle.loads(head, buffers=buffers)


def pack(frames: Frames, folder: Path) -> Parcel:
    """Write frames to a file in `folder` that lasts as long as the returned parcel."""
    pieces: list[bytes | memoryview] = []
    spans, offset = [], 0
    for frame in frames:
        padding = -len(frame) % ALIGNMENT
        pieces += [frame, bytes(padding)]
        spans.append((offset, offset + len(frame)))
        offset += len(frame) + padding
    path = folder / f"{uuid.uuid4().hex}.parcel"
    try:
        with path.open("wb") as file:
            file.writelines(pieces)
    except OSError:
        # The file only saves memory: jobs compute the same from a copy of their own.
        _remove(path)
        return Parcel(b"".join(pieces), tuple(spans))
    parcel = Parcel(path, tuple(spans))
    weakref.finalize(parcel, _remove, path)
    return parcel


def _remove(path: Path) -> None:
    # Windows keeps a file that is still mapped; it goes with its folder.
    with contextlib.suppress(OSError):
        path.unlink()
