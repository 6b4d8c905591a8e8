"""How well a language model's plans run, what they cost, and what they add.

    python -m benchmarks.llm SUITE.json --llm MODEL          # the server in OPENAI_BASE_URL
    python -m benchmarks.llm SUITE.json --relay FOLDER       # a model that has no HTTP interface
    python -m benchmarks.llm SUITE.json --replay             # the replies recorded by --relay

Each table is solved with the model and without it, and gives one line of JSON. llm_tables.json
renames and rewords some tables, so that a model cannot know them by heart.
"""

import argparse
import json
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from benchmarks.quality.suite import read_suite, scores
from example_notebooks.recorded import replay, serve, title
from jupyter_dsagent import solve
from jupyter_dsagent.llm.ledger import Ledger

TABLES = json.loads(Path(__file__).with_name("llm_tables.json").read_text(encoding="utf-8"))
RECORDINGS = Path(__file__).with_name("llm_replies")


def relay(folder: Path, recording: Path) -> None:
    """Write each prompt to NUMBER.prompt, wait for NUMBER.reply, and record that by its title."""
    replies = defaultdict(list)

    def answer(messages):
        prompt = folder / f"{time.time_ns() // 1000}.prompt"
        text = "\n\n".join(f"[{m['role']}]\n{m['content']}" for m in messages)
        prompt.write_text(text, encoding="utf-8")
        while not (reply := prompt.with_suffix(".reply")).exists():
            time.sleep(0.5)
        time.sleep(0.5)  # until it is written in full
        replies[title(messages)].append(reply.read_text(encoding="utf-8"))
        recording.write_text(json.dumps(replies, indent=1) + "\n", encoding="utf-8")
        return replies[title(messages)][-1]

    serve(answer)


def compare(table, llm: str, budget: float, llm_budget: float) -> dict:
    disguise = TABLES[table.name]
    names = disguise.get("columns", {})
    train, test = (
        rows.rename(columns=names).replace(disguise.get("values", {}))
        for rows in table.train_and_test(seed=0)
    )
    table = replace(table, target=[names.get(name, name) for name in table.target])
    task = train, table.target, disguise["words"], table.metric, budget

    def loss(run) -> float:
        predict = run.model.predict if table.kind == "regression" else run.model.predict_proba
        predictions = predict(test).reshape(len(test), -1)[:, table.kind == "binary" :]
        return round(scores(table, train, test, predictions)["loss"], 5)

    run = solve(*task, llm=llm, llm_budget=llm_budget, progress="off")
    snapshot = run.fit()
    ledger = Ledger(snapshot.notes)
    written = [note for note in snapshot.notes if note["kind"] == "written"]
    failed = {e.path for e in snapshot.entries if e.status == "failed"}
    scored = {name for entry in snapshot.ranked for name in entry.path.names}
    used = {name for member in snapshot.blend.used for name in member.path.names}
    return {
        "table": table.name,
        "attempts": {note["plan"]: note["attempts"] for note in written},
        "never_scored": [note["plan"] for note in written if note["plan"] not in scored],
        "failed_paths": sorted(map(str, failed)),
        "in_ensemble": sorted(name for name in used if run.plans[name].author == "model"),
        "unanswered": [title(call.messages) for call in ledger.calls if call.failure],
        "tokens": ledger.spent,
        "loss": loss(run),
        "keyless_loss": loss(solve(*task, progress="off")),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("suite", type=Path)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--llm")
    source.add_argument("--relay", type=Path)
    source.add_argument("--replay", action="store_true")
    parser.add_argument("--tables", nargs="+", default=list(TABLES))
    parser.add_argument("--budget", type=float, default=30)
    parser.add_argument("--llm-budget", type=float, default=3_000)
    arguments = parser.parse_args()
    for table in read_suite(arguments.suite):
        if table.name not in arguments.tables:
            continue
        if arguments.relay:
            relay(arguments.relay, RECORDINGS / f"{table.name}.json")
        elif arguments.replay:
            replay(RECORDINGS / f"{table.name}.json")
        result = compare(table, arguments.llm or "relayed", arguments.budget, arguments.llm_budget)
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
