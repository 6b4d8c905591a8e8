"""The command that starts the server."""

import importlib.util
import os
from pathlib import Path
from typing import Annotated, Any

from ...runtime.errors import DSAgentError
from ..arguments import Settings
from ..context import Context
from ..scripts.contexts import Script

USERS_FLAGS = ("share", "allow_import", "knowledge", "jobs", "memory")


def mcp(
    context: Context,
    *,
    folder: Annotated[Path | None, "Start in this folder, where a client cannot.", "DIR"] = None,
    settings: Annotated[dict[str, Any], Settings(*USERS_FLAGS)],
) -> None:
    """Serve the commands as tools of the Model Context Protocol, on standard input and output.

    The tools work only under the present folder. Their answers follow --share, and the code that
    they are given counts as model-written. With --json, the tools are listed and not served.
    """
    from .tools import tools
    from .workplace import Workplace

    if folder is not None:
        os.chdir(folder.expanduser())
    workplace = Workplace(Path.cwd(), settings)
    if isinstance(context, Script):
        context.answer(tools=[tool.listing for tool in tools(workplace.share).values()])
        return
    if importlib.util.find_spec("mcp") is None:
        raise DSAgentError(
            '`dsagent mcp` needs the extra `mcp`. Install it with `pip install "mcp>=2.4"`.'
        )
    from .server import serve

    serve(workplace)
