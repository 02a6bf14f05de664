"""Many chats through a real Hermes gateway, with the truth recorded as each row is written.

Run it with Hermes on the path: `python record.py SCENARIO_JSON`. The last line printed is JSON: for
each row that is not a new message, the id of its first write, or null if it is part of a replay.
"""

import asyncio
import json
import os
import runpy
import sqlite3
import sys
import threading
import time
import uuid
from datetime import UTC, datetime
from http.server import ThreadingHTTPServer
from pathlib import Path
from random import Random

chat = runpy.run_path(str(Path(__file__).with_name("chat.py")))

COMMON = {"ok": "Noted.", "go on": "Done.\n\n", "status?": "Nothing has changed."}
NOUNS = ("kettle", "ladder", "fern", "atlas", "canoe", "loom")


class Model(chat["Model"]):
    """Gives the common prompts the same answer each time, down to the call id, and fails one turn in ten."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "messages" not in request:
            return self.send_error(404)
        random, messages = self.server.random, request["messages"]
        text = str(next(m["content"] for m in reversed(messages) if m["role"] == "user"))
        common = next((prompt for prompt in COMMON if prompt in text.rsplit("\n\n", 1)[-1]), None)
        starts_turn = bool(request.get("tools")) and messages[-1]["role"] == "user"
        time.sleep(random.uniform(0.3, 1.2))
        if starts_turn and random.random() < 0.1:
            return self.answer(400, "application/json", json.dumps({"error": {"message": "Bad request"}}))
        message = {"role": "assistant", "content": COMMON.get(common, f"It is {random.randrange(999)}.\n")}
        if common is None:
            message["reasoning"] = "Let me think."
        if starts_turn and (common == "status?" or (common is None and random.random() < 0.4)):
            call = {"index": 0, "id": "call_0" if common else uuid.uuid4().hex, "type": "function"}
            call["function"] = {"name": "todo", "arguments": "{}"}
            message |= {"content": "Let me look.\n\n", "tool_calls": [call]}
        part = "delta" if request.get("stream") else "message"
        choice = {
            "index": 0,
            "finish_reason": "tool_calls" if "tool_calls" in message else "stop",
            part: message,
        }
        body = json.dumps({"id": "1", "created": 1, "model": "mock", "choices": [choice]})
        if part == "message":
            return self.answer(200, "application/json", body)
        return self.answer(200, "text/event-stream", f"data: {body}\n\ndata: [DONE]\n\n")


class Truth:
    """Watches Hermes's writes. A prompt that is stored twice during one send is one message."""

    def __init__(self, path):
        self.path, self.first_write, self.prompts, self.local = path, {}, {}, threading.local()

    def watch(self, database):
        append, replace = database.append_message, database.replace_messages

        def append_message(db, session_id, role, *more, **cells):
            row_id = append(db, session_id, role, *more, **cells)
            if getattr(self.local, "replaying", False):
                self.first_write[row_id] = None
            elif role == "user" and session_id in self.prompts:
                first = self.prompts[session_id] = self.prompts[session_id] or row_id
                self.first_write |= {row_id: first} if first != row_id else {}
            return row_id

        def replace_messages(db, session_id, *more, **how):
            """Only /retry and /undo rewrite a session that has copies, and they keep its first rows."""
            old = self.ids(session_id)
            replace(db, session_id, *more, **how)
            new = dict(zip(old, self.ids(session_id), strict=False))
            self.first_write |= {new[i]: new.get(self.first_write[i]) for i in new if i in self.first_write}

        database.append_message, database.replace_messages = append_message, replace_messages

    def ids(self, session_id):
        connection = sqlite3.connect(self.path, timeout=30)
        sql = "SELECT id FROM messages WHERE session_id = ? AND active ORDER BY id"
        return [row_id for (row_id,) in connection.execute(sql, (session_id,))]


def make_flush_replay(agent_class, truth, source, random):
    """The fault of the reports: the flush loses track of what is stored, and stores the history again."""
    flush = agent_class._flush_messages_to_session_db

    def faulty(agent, messages, conversation_history=None):
        if conversation_history and random.random() < 0.15 and len(truth.ids(agent.session_id)) < 150:
            if source == "file":
                history = agent._session_db.get_messages_as_conversation(agent.session_id)
            else:
                history = conversation_history
            again = [m | {"_db_persisted": False} for m in history if m["role"] != "session_meta"]
            saved = agent._last_flushed_db_idx, agent._persist_user_message_idx
            agent._last_flushed_db_idx, agent._persist_user_message_idx = 0, None
            truth.local.replaying = True
            flush(agent, again)
            truth.local.replaying = False
            agent._last_flushed_db_idx, agent._persist_user_message_idx = saved
        flush(agent, messages, conversation_history)

    agent_class._flush_messages_to_session_db = faulty


def hold_locks(path, random):
    """Another writer, which makes Hermes stall."""
    connection = sqlite3.connect(path, timeout=30, isolation_level=None)
    while True:
        time.sleep(random.uniform(0.2, 1.5))
        connection.execute("BEGIN IMMEDIATE")
        time.sleep(random.uniform(0.02, 0.15))
        connection.execute("COMMIT")


async def converse(runner, truth, scenario, number):
    from gateway.config import Platform
    from gateway.platforms.base import MessageEvent
    from gateway.session import SessionSource

    random = Random(f"{scenario['seed']} {number}")
    source = SessionSource(platform=Platform("telegram"), chat_id=f"c{number}", chat_type="dm", user_id="u")
    text = "ok"
    for turn in range(scenario["turns"]):
        await asyncio.sleep(random.uniform(0.5, 3))
        if turn > 2 and scenario["commands"] and random.random() < 0.15:
            text = random.choice(scenario["commands"])
        elif text.startswith("/") or random.random() < 0.7:  # or else the same again
            text = random.choice([*COMMON, f"Where is {random.choice(NOUNS)} {random.randrange(99)}?"])
        session_id = runner.session_store.get_or_create_session(source).session_id
        truth.prompts[session_id] = None
        sent = datetime.fromtimestamp(time.time() // 1 if number % 2 else time.time(), UTC)
        event = MessageEvent(text=text, source=source, message_id=uuid.uuid4().hex, timestamp=sent)
        await runner._handle_message(event)


async def main(scenario):
    home = Path(os.environ["HERMES_HOME"])
    settings = json.loads((home / "config.yaml").read_text())
    settings["gateway"] = {"message_timestamps": {"enabled": scenario["times_in_text"]}}
    settings["approvals"] = {"destructive_slash_confirm": False}
    settings |= {"memory": {"nudge_interval": 0}, "skills": {"creation_nudge_interval": 0}}
    (home / "config.yaml").write_text(json.dumps(settings))

    from gateway.config import GatewayConfig
    from gateway.run import GatewayRunner
    from hermes_state import SessionDB
    from run_agent import AIAgent

    truth, random = Truth(home / "state.db"), Random(scenario["seed"])
    truth.watch(SessionDB)
    if scenario["replay"]:
        make_flush_replay(AIAgent, truth, scenario["replay"], random)
    runner = GatewayRunner(GatewayConfig())
    threading.Thread(target=hold_locks, args=(truth.path, random), daemon=True).start()
    await asyncio.gather(*(converse(runner, truth, scenario, n) for n in range(scenario["chats"])))
    return truth.first_write


if __name__ == "__main__":
    sys.addaudithook(chat["stay_on_loopback"])
    given = json.loads(sys.argv[1])
    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    model.random = Random(given["seed"])
    threading.Thread(target=model.serve_forever, daemon=True).start()
    chat["configure"](model.server_port)
    print(json.dumps(asyncio.run(main(given))))
