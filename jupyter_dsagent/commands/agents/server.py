"""The protocol's side of `dsagent mcp`.

Commands run on the main thread, one at a time, so that cancelling one is an interrupt: the same
that stops a notebook's cell, ends its workers and keeps what has finished. The SDK has a thread
of its own, and so answers and reports progress meanwhile.
"""

import _thread
import asyncio
import json
import re
import signal
import sys
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from importlib.metadata import version
from importlib.resources import files
from queue import SimpleQueue
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from ...outputs.standings.progress import activity, standing
from ...record.events import Event, Progress
from ...workers.threads import in_background
from .workplace import Workplace

PROGRESS_SECONDS = 1.0
UNNAMED = "a coding agent"


@dataclass
class Job:
    tool: str
    arguments: Mapping[str, Any]
    agent: str
    answer: Future[dict[str, Any]] = field(default_factory=Future)
    doing: str = "Waiting for its turn"
    is_cancelled: bool = False

    def listen(self, event: Event) -> None:
        if isinstance(event, Progress):
            self.doing = activity(event, "live") + f"; {standing(event)}" * bool(event.best)


class Jobs:
    def __init__(self, workplace: Workplace) -> None:
        self._workplace = workplace
        self.waiting: SimpleQueue[Job | None] = SimpleQueue()
        self._running: Job | None = None
        self._is_our_signal = self._is_ending = False

    def work(self) -> None:
        """Do the jobs until the client hangs up, or the user interrupts."""
        signal.signal(signal.SIGINT, self._on_interrupt)
        while not self._is_ending and (job := self.waiting.get()):
            try:
                self._running, job.doing = job, "Working"
                if not job.is_cancelled:
                    answer = self._workplace.call(job.tool, job.arguments, job.agent, job.listen)
                    job.answer.set_result(answer)
                self._running = None
            except KeyboardInterrupt:
                self._running = None
            except Exception as error:  # noqa: BLE001 - the SDK reports it, and serves on
                self._running = None
                job.answer.set_exception(error)

    def cancel(self, job: Job) -> None:
        job.is_cancelled = True
        if self._running is job:
            self._is_our_signal = True
            _thread.interrupt_main()

    def _on_interrupt(self, *_: object) -> None:
        is_ours, self._is_our_signal = self._is_our_signal, False
        self._is_ending |= not is_ours
        # Ours may arrive just after its job has ended.
        if not is_ours or (self._running and self._running.is_cancelled):
            raise KeyboardInterrupt


def serve(workplace: Workplace) -> None:
    jobs = Jobs(workplace)
    listening = in_background(asyncio.run, _listen(workplace, jobs))
    listening.add_done_callback(lambda _: jobs.waiting.put(None))
    jobs.work()
    if listening.done():
        listening.result()


async def _listen(workplace: Workplace, jobs: Jobs) -> None:
    listed = [types.Tool.model_validate(tool.listing) for tool in workplace.tools.values()]

    async def list_tools(context: ServerRequestContext, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(
        context: ServerRequestContext, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        job = Job(params.name, params.arguments or {}, _agent(context))
        answer = await _awaited(context, jobs, job)
        text = json.dumps(answer, ensure_ascii=False).encode(errors="replace").decode()
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=text)],
            structured_content=json.loads(text),
            is_error="error" in answer,
        )

    instructions = files(__package__).joinpath("instructions.txt").read_text("utf-8")
    server = Server(
        "dsagent",
        version=version("jupyter_dsagent"),
        instructions=instructions.format(share=workplace.share),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with stdio_server() as (reading, writing):
        with redirect_stdout(sys.stderr):  # or what is buffered would reach the client at the end
            await server.run(reading, writing, server.create_initialization_options())


async def _awaited(context: ServerRequestContext, jobs: Jobs, job: Job) -> dict[str, Any]:
    started, answer = time.monotonic(), asyncio.wrap_future(job.answer)
    jobs.waiting.put(job)
    try:
        while not (await asyncio.wait([answer], timeout=PROGRESS_SECONDS))[0]:
            await context.session.report_progress(time.monotonic() - started, message=job.doing)
    except BaseException:  # the client has cancelled the call, or has gone
        jobs.cancel(job)
        raise
    return answer.result()


def _agent(context: ServerRequestContext) -> str:
    """The client's own name. It is written into notebooks, so it is kept plain."""
    params = context.session.client_params
    name = params.client_info.name if params else ""
    return " ".join(re.findall(r"[\w.-]+", name))[:40] or UNNAMED
