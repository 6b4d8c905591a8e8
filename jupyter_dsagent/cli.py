"""The `dsagent` command."""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout
from importlib.metadata import version

from .commands.dispatch import JSON, dispatch
from .commands.scripts.contexts import Script, Terminal
from .runtime.errors import DSAgentError

NOT_OK, MISTAKE, INTERRUPTED = 1, 2, 130
STDOUT, STDERR = 1, 2


class JsonOutput(Script):
    """Standard output gets the document alone: all else that is printed goes to standard error."""

    def __enter__(self) -> "JsonOutput":
        self._is_sent, self._diversion = False, ExitStack()
        self._divert()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None:
            self.document.fail(f"{type(error).__name__}: {error}")
        self.ready()
        self._diversion.close()

    def ready(self) -> None:
        if not self._is_sent:
            text = json.dumps(self.document.data(), allow_nan=False)
            self._diversion.close()
            print(text, flush=True)
            self._is_sent = True
            self._divert()

    def _divert(self) -> None:
        """By descriptor too, for native libraries and child processes."""
        sys.stdout.flush()
        original = os.dup(STDOUT)
        os.dup2(STDERR, STDOUT)
        self._diversion.callback(os.close, original)
        self._diversion.callback(os.dup2, original, STDOUT)
        self._diversion.enter_context(redirect_stdout(sys.stderr))


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if JSON.spelling not in words:
        return _run(Terminal(), words)
    with JsonOutput() as context, context.keeping_notices():
        return _run(context, [word for word in words if word != JSON.spelling])


def _run(context: Terminal, words: list[str]) -> int:
    try:
        if words == ["--version"]:
            context.say(f"dsagent {version('jupyter_dsagent')}")
            context.answer(version=version("jupyter_dsagent"))
        else:
            dispatch(context, words)
    except (DSAgentError, OSError) as error:
        print("dsagent:", *str(error).split(), file=sys.stderr)
        context.document.fail(error)
        return MISTAKE
    except KeyboardInterrupt:
        print("dsagent: interrupted.", file=sys.stderr)
        context.document.fail("Interrupted.")
        return INTERRUPTED
    return 0 if context.document.ok else NOT_OK


if __name__ == "__main__":
    sys.exit(main())
