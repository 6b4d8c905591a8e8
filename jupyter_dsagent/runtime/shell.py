"""Write a command for the user to paste, in the quoting of this system's shell."""

import re
import shlex
import sys


def command_line(*words: object) -> str:
    return " ".join(quoted(str(word)) for word in words)


def quoted(word: str) -> str:
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w.:/\\=+-]+", word):
        return word
    # cmd.exe knows only double quotes, but within them PowerShell would run a `$(...)`.
    return shlex.quote(word) if re.search(r'["$`]', word) else f'"{word}"'
