"""Showing a step of an analysis as a cell would, and keeping what it showed."""

import base64
import traceback
from collections.abc import Callable
from typing import Any

from IPython.display import display
from IPython.utils.capture import capture_output

from ..commands.context import Executed


def execute(shell: Any, source: str, step: Callable[[], object]) -> Executed:
    error = None
    with capture_output() as captured:
        try:
            if (value := step()) is not None:
                display(value)
        except (Exception, SystemExit) as raised:  # noqa: BLE001 - the caller reports it
            error = _describe(raised, source)
        shell.events.trigger("post_execute")  # matplotlib shows its figures on this event
    captured.show()
    bundles = [output.data for output in captured.outputs]
    texts = [captured.stdout, *(b.get("text/plain", "") for b in bundles if "image/png" not in b)]
    pictures = (bundle["image/png"] for bundle in bundles if "image/png" in bundle)
    images = tuple(base64.b64decode(p) if isinstance(p, str) else p for p in pictures)
    return Executed("\n".join(filter(None, texts)).strip(), error, images)


def _describe(error: BaseException, source: str) -> str:
    from ..llm.provenance.watching import FILENAME  # it loads pandas

    cause = "".join(traceback.format_exception_only(error)).strip()
    frames = traceback.extract_tb(error.__traceback__)
    numbers = [frame.lineno for frame in frames if frame.filename == FILENAME and frame.lineno]
    lines = source.splitlines()
    if not numbers or numbers[-1] > len(lines):
        return cause
    return f"{cause}\nline {numbers[-1]}: {lines[numbers[-1] - 1].strip()}"
