"""Answer POST /predict with the rows that `predict` gives. An export runs the same server."""

import asyncio
import contextlib
import json
import socket
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import pandas as pd
import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool

from .batching import Job, predict_all
from .errors import DSAgentError, listed
from .model import Model
from .parsing.gaps import is_gap
from .schema import FEW_ROWS, Schema
from .writing import with_ids

NOTES_HEADER = "X-Prediction-Notes"
NOTES_SENT, LONGEST_NOTE = 5, 300
DRAIN_SECONDS = 2
JSON_TYPES = {"integer": "integer", "number": "number", "boolean": "boolean", "duration": "number"}


def application(model: Model, interface: Mapping[str, Any], megabytes: float) -> FastAPI:
    """`interface` is an export's schema.json: the types of `inputs`, `ids` and `outputs`."""
    if not megabytes > 0:
        raise DSAgentError(f"The largest body must be above 0 MB, not {megabytes:g}.")
    app = FastAPI(title=f"Predictions of {listed(interface['targets'])}", version="1")
    rows_in = _json_schema(interface["ids"] | interface["inputs"], list(interface["inputs"]))
    rows_out = _json_schema(interface["ids"] | interface["outputs"], list(interface["outputs"]))
    # Capturing warnings is process-wide, and not every library predicts safely on two threads.
    turn = asyncio.Lock()
    waiting: list[Job] = []

    @app.get("/health", summary="Say that the model is loaded")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.post(
        "/predict",
        summary="Predict a list of rows",
        description=(
            f"One row comes back for each, in order. The header {NOTES_HEADER} holds a JSON list "
            "of anything that you should know, such as a value that training never had."
        ),
        openapi_extra={"requestBody": {"required": True, "content": rows_in}},
        responses={
            200: {"description": "The predictions.", "content": rows_out},
            400: {"description": "The body is not JSON."},
            413: {"description": f"The body is over {megabytes:g} MB."},
            422: {"description": "A row lacks a column, or holds a value that cannot be read."},
        },
    )
    async def predict(request: Request) -> Response:
        job = Job(partial(_frame, model, interface, await _body(request, megabytes)))
        waiting.append(job)
        async with turn:  # first come, first served, and each takes along all who wait behind it
            if not job.is_done:
                jobs, waiting[:] = waiting[:], []
                await run_in_threadpool(predict_all, model, jobs, interface.get("rowwise", False))
        return await run_in_threadpool(_answer, job, list(interface["ids"]))

    return app


def serve(app: FastAPI, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Listen, give `announce` the address, and answer until interrupted. Port 0 is any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise DSAgentError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another with --port or --host."
        ) from error
    with listener:
        # Without this, each answer on a kept connection waits for a delayed acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


async def _body(request: Request, megabytes: float) -> bytes:
    most, body, chunks = megabytes * 1e6, bytearray(), request.stream()
    if int(request.headers.get("content-length", 0)) <= most:
        async for chunk in chunks:
            body += chunk
            if len(body) > most:
                break
        else:
            return bytes(body)
    # A client that is still sending would see a broken connection, and not the reason.
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(DRAIN_SECONDS):
            async for _ in chunks:
                pass
    raise HTTPException(413, f"The body is over {megabytes:g} MB. Send fewer rows at a time.")


def _answer(job: Job, ids: list[str]) -> Response:
    # Not DSAgentError, since an export's model holds a copy of that class of its own.
    if isinstance(job.error, ValueError):
        raise HTTPException(422, str(job.error)) from job.error
    if job.error is not None:
        raise job.error
    assert job.table is not None
    table = with_ids(job.table, job.frame, ids)
    table = table.replace([float("inf"), float("-inf")], float("nan")).astype(object)
    rows = table.where(table.notna(), None).to_dict("records")
    notes = list(dict.fromkeys(note[:LONGEST_NOTE] for note in job.notes))[:NOTES_SENT]
    headers = {NOTES_HEADER: json.dumps(notes)} if notes else None
    return Response(json.dumps(rows, default=str), 200, headers, "application/json")


def _frame(model: Model, interface: Mapping[str, Any], body: bytes) -> pd.DataFrame:
    try:
        rows = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"The body is not JSON: {error}. Send a list of rows.") from error
    if not (isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
        raise DSAgentError('Send a list of rows, as in [{"column": value, ...}], also for one row.')
    named = _named(model.schema_, rows, list(interface["inputs"]), list(interface["ids"]))
    frame = pd.DataFrame(named, dtype=object)
    _check_values(model, frame)
    return frame


def _named(
    schema: Schema, rows: list[dict[str, Any]], columns: list[str], ids: list[str]
) -> list[dict[str, Any]]:
    """Give each row the training's names. In a frame, a row's absent column would be a gap."""
    matches: dict[tuple[str, ...], dict[str, str]] = {}
    named = []
    for position, row in enumerate(rows):
        if (keys := tuple(row)) not in matches:
            matches[keys] = schema.matched([*columns, *ids], keys)
        if missing := [name for name in columns if name not in matches[keys]]:
            raise DSAgentError(
                f"The row at index {position} lacks {listed(missing)}. Send null where a value is "
                "unknown."
            )
        named.append({name: row[key] for name, key in matches[keys].items()})
    return named


def _check_values(model: Model, frame: pd.DataFrame) -> None:
    """Refuse what would be read as a gap, since a program does not read warnings."""
    for column in (column for column in model.schema_.fields if column.name in frame):
        if len(frame) <= FEW_ROWS and column.quickly(frame[column.name].tolist()) is not None:
            continue
        given = frame[column.name].dropna()
        wrong = given[[_is_nested(value, column.type) for value in given]]
        if not len(wrong) and column.type not in ("text", "empty"):
            lost = given[column.conform(frame[column.name]).isna()[given.index]]
            wrong = lost[[not is_gap(str(value)) for value in lost]]
        if len(wrong):
            raise DSAgentError(
                f"In the row at index {wrong.index[0]}, {column.name!r} should be of type "
                f"{column.type}, and is {json.dumps(wrong.iloc[0])[:60]}. Mend it, or send null."
            )


def _is_nested(value: object, column_type: str) -> bool:
    """A column of arrays, such as embeddings, counts as text."""
    if isinstance(value, list) and column_type == "text":
        return not all(isinstance(item, int | float) for item in value)
    return isinstance(value, list | dict)


def _json_schema(types: Mapping[str, str], required: list[str]) -> dict[str, Any]:
    properties = {
        name: {"type": [JSON_TYPES.get(kind, "string"), "null"], "description": kind}
        for name, kind in types.items()
    }
    row = {"type": "object", "properties": properties, "required": required}
    return {"application/json": {"schema": {"type": "array", "items": row}}}
