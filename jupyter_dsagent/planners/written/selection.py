"""SPIO's own selection: the model ranks whole paths unseen. Nothing is decided by it."""

import re

from ...llm.client import Client
from ...llm.failures import BadReply
from ...llm.prompt import Prompt, array, leading, record
from ...llm.replies import items_in
from ..base import Probe
from .briefing import Briefing

RANKING = record(ranking=array({"type": "integer"}))
MOST_PATHS = 30


def rank_paths(client: Client, briefing: Briefing, probe: Probe) -> None:
    snapshot = briefing.snapshot
    measured = [entry.path for entry in snapshot.ranked]
    paths = sorted(measured[:MOST_PATHS], key=str)  # their order must not give the scores away
    names = sorted({name for path in paths for name in path.names})
    count = min(client.options.top, len(paths))
    values = {
        **briefing.context(),
        "plans": leading([briefing.summary(snapshot.plans[name]) for name in names]),
        "paths": leading([f"{number}. {path}" for number, path in enumerate(paths, 1)]),
        "count": count,
    }
    reply = client.ask(Prompt("select", values, RANKING), probe.seconds_left)
    numbers = dict.fromkeys(map(int, re.findall(r"\d{1,9}", str(items_in(reply, "ranking")))))
    chosen = [paths[number - 1] for number in numbers if 1 <= number <= len(paths)][:count]
    if not chosen:
        raise BadReply("The language model's reply held no ranking of the paths.")
    probe.note("selection", paths=[str(path) for path in chosen])
    lines = [
        f"{rank}. {path} (measured rank {measured.index(path) + 1} of {len(measured)})"
        for rank, path in enumerate(chosen, 1)
    ]
    probe.notify("\n".join(["The language model's ranking, made without the scores:", *lines]))
