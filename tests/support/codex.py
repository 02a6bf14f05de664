"""Stands in for `codex app-server`, which Hermes's Codex runtime starts and talks to in JSON lines.

Like the real one, it reports the prompt as the first item of each turn. It refuses some turns before
they start, and fails some after that report. Run it as `python codex.py SEED`.
"""

import json
import sys
import time
import uuid
from random import Random

USAGE = {"inputTokens": 10, "outputTokens": 1, "totalTokens": 11}


def say(**message):
    print(json.dumps(message), flush=True)


def complete(kind, **item):
    say(method="item/completed", params={"item": {"type": kind, "id": uuid.uuid4().hex, **item}})


def turn(request, random):
    prompt = request["params"]["input"]
    if random.random() < 0.2:
        return say(id=request["id"], error={"code": -32001, "message": "Server overloaded"})
    say(id=request["id"], result={"turn": {"id": uuid.uuid4().hex}})
    complete("userMessage", content=prompt)
    time.sleep(random.uniform(0.3, 3))
    if random.random() < 0.05:
        failed = {"status": "failed", "error": {"message": "Stream disconnected"}}
        return say(method="turn/completed", params={"turn": failed})
    if random.random() < 0.3:
        complete("commandExecution", command="ls", cwd=".", aggregatedOutput="notes.txt", exitCode=0)
    complete("agentMessage", text=random.choice(["Done.", f"It is {random.randrange(999)}."]))
    say(method="thread/tokenUsage/updated", params={"tokenUsage": {"last": USAGE, "total": USAGE}})
    return say(method="turn/completed", params={"turn": {"status": "completed"}})


if __name__ == "__main__":
    history = [sys.argv[1]]
    for request in map(json.loads, sys.stdin):
        if request.get("method") == "turn/start":
            history.append(request["params"]["input"])
            turn(request, Random(repr(history)))
        elif "id" in request:
            say(id=request["id"], result={"thread": {"id": uuid.uuid4().hex}})
