"""Many chats through a real Hermes gateway or its API server, with the truth recorded as each row is written.

Run it with Hermes on the path: `python record.py SCENARIO_JSON`. The last line printed is JSON: for
each row that is not a new message, the id of its first write, or null if it is part of a replay.
"""

import asyncio
import json
import os
import runpy
import secrets
import shlex
import socket
import sqlite3
import sys
import threading
import time
import uuid
from datetime import UTC, datetime
from http.server import ThreadingHTTPServer
from pathlib import Path
from random import Random

import yaml

chat = runpy.run_path(str(Path(__file__).with_name("chat.py")))

COMMON = {"ok": "Noted.", "go on": "Done.\n\n", "status?": "Nothing has changed."}
NOUNS = ("kettle", "ladder", "fern", "atlas", "canoe", "loom")
USAGE = {"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 11}


class Model(chat["Model"]):
    """Gives the common prompts the same answer each time, down to the call id.

    It refuses at once the prompts in the server's `refused`. If it is `instant`, it answers the others as a
    cache would. If not, it takes its time, and fails one turn in ten.
    """

    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "messages" not in request:
            return self.send_error(404)
        return self.respond(request)

    def respond(self, request):
        messages = request["messages"]
        text = str(next(m["content"] for m in reversed(messages) if m["role"] == "user"))
        random = Random(text.rsplit("\n\n", 1)[-1]) if self.server.instant else self.server.random
        common = next((prompt for prompt in COMMON if prompt in text.rsplit("\n\n", 1)[-1]), None)
        starts_turn = bool(request.get("tools")) and messages[-1]["role"] == "user"
        refused = text.endswith(tuple(self.server.refused))
        if not (refused or self.server.instant):
            time.sleep(random.uniform(0.3, 1.2))
            refused = starts_turn and random.random() < 0.1
        if refused:
            return self.refuse()
        message = {"role": "assistant", "content": COMMON.get(common, f"It is {random.randrange(999)}.\n")}
        if common is None:
            message["reasoning"] = "Let me think."
        if starts_turn and (common == "status?" or (common is None and random.random() < 0.4)):
            call = {"index": 0, "id": "call_0" if common else uuid.uuid4().hex, "type": "function"}
            call["function"] = {"name": "todo", "arguments": "{}"}
            message |= {"content": "Let me look.\n\n", "tool_calls": [call]}
        return self.say(request, message)

    def refuse(self):
        return self.answer(400, "application/json", json.dumps({"error": {"message": "Bad request"}}))

    def say(self, request, message):
        part = "delta" if request.get("stream") else "message"
        choice = {
            "index": 0,
            "finish_reason": "tool_calls" if "tool_calls" in message else "stop",
            part: message,
        }
        usage = {"usage": USAGE} if self.server.random.random() < self.server.usage else {}
        body = json.dumps({"id": "1", "created": 1, "model": "mock", "choices": [choice], **usage})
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

    def last_role(self, session_id):
        connection = sqlite3.connect(self.path, timeout=30)
        sql = "SELECT role, max(id) FROM messages WHERE session_id = ? AND role != 'session_meta'"
        return connection.execute(sql, (session_id,)).fetchone()[0]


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


def set_model(**values):
    """As a person who edits config.yaml while Hermes runs."""
    file = Path(os.environ["HERMES_HOME"], "config.yaml")
    settings = yaml.safe_load(file.read_text())  # Hermes may have saved it again
    settings["model"] |= values
    file.with_suffix(".new").write_text(json.dumps(settings))
    file.with_suffix(".new").replace(file)


def use_codex(home, seed):
    command = home / "bin" / "codex"
    command.parent.mkdir()
    program = [sys.executable, "-S", "-P", str(Path(__file__).with_name("codex.py")), str(seed)]
    command.write_text(f"#!/bin/sh\nexec {shlex.join(program)}\n")
    command.chmod(0o755)
    os.environ["PATH"] = os.pathsep.join([str(command.parent), os.environ["PATH"]])
    set_model(api_mode="codex_app_server")


def any_prompt(random):
    return random.choice([*COMMON, f"Where is {random.choice(NOUNS)} {random.randrange(99)}?"])


async def converse(runner, model, truth, scenario, number):
    from gateway.config import Platform
    from gateway.platforms.base import MessageEvent
    from gateway.session import SessionSource

    random = Random(f"{scenario['seed']} {number}")
    source = SessionSource(platform=Platform("telegram"), chat_id=f"c{number}", chat_type="dm", user_id="u")

    async def send(text, provider="custom"):
        """Returns whether the prompt was left without an answer."""
        await asyncio.sleep(random.uniform(0.5, 3))
        if scenario["refusals"]:
            set_model(provider=provider)
        session_id = runner.session_store.get_or_create_session(source).session_id
        truth.prompts[session_id] = None
        sent = datetime.fromtimestamp(time.time() // 1 if number % 2 else time.time(), UTC)
        message_id = None if scenario["refusals"] and number % 2 == 0 else uuid.uuid4().hex
        await runner._handle_message(
            MessageEvent(text=text, source=source, message_id=message_id, timestamp=sent)
        )
        return truth.last_role(session_id) == "user"

    text = "ok"
    for turn in range(scenario["turns"]):
        if turn > 2 and scenario["commands"] and random.random() < 0.15:
            text = random.choice(scenario["commands"])
        elif text.startswith("/") or random.random() < 0.7:  # or else the same again
            text = any_prompt(random)
        if scenario["refusals"] and turn % 4 == 1:
            # The provider refuses. The person breaks the settings, sends again, and the gateway apologises.
            model.refused.add(text := f"Where is key {number}.{turn}?")
            await send(text)
            await send(text, provider="misspelt")
            model.refused.discard(text)
        elif await send(text) and scenario["codex"]:
            await send(text)


async def call_api(model, truth, scenario):
    """Clients in turn, which send a prompt several times as fast as they get answers or errors."""
    from aiohttp import ClientSession
    from gateway.config import PlatformConfig
    from gateway.platforms.api_server import APIServerAdapter

    with socket.create_server(("127.0.0.1", 0)) as unused:
        port, key = unused.getsockname()[1], secrets.token_hex(32)
    server = APIServerAdapter(
        PlatformConfig(enabled=True, extra={"host": "127.0.0.1", "port": port, "key": key})
    )
    assert await server.connect()
    async with ClientSession(
        f"http://127.0.0.1:{port}", headers={"Authorization": f"Bearer {key}"}
    ) as client:
        for number in range(scenario["chats"]):
            random, session_id = Random(f"{scenario['seed']} {number}"), f"client-{number}"
            # A client without the header gets a session for each prompt, and its requests carry no history.
            headers = {} if number % 4 == 3 else {"X-Hermes-Session-Id": session_id}
            for text, refused in requests(random, scenario):
                model.refused = {text} if refused else set()
                truth.prompts[session_id] = None
                body = {"messages": [{"role": "user", "content": text}]}
                async with client.post("/v1/chat/completions", json=body, headers=headers) as response:
                    assert response.ok or refused, await response.text()
    await server.disconnect()


def requests(random, scenario):
    """Each prompt that one client sends, and whether the provider refuses it."""
    sends = []
    while len(sends) < scenario["turns"]:
        text, times = any_prompt(random), random.randint(2, 6)
        if scenario["refusals"]:  # the client sends again until it has an answer, or gives up
            sends += [(text, True)] * times + [(text, False)] * (random.random() < 0.7)
        else:
            sends += [(text, False)] * times
    return sends


def configure(**more):
    """Commands ask for no confirmation, and Hermes starts no turn of its own."""
    file = Path(os.environ["HERMES_HOME"], "config.yaml")
    settings = json.loads(file.read_text())
    settings["approvals"] = {"destructive_slash_confirm": False}
    settings |= {"memory": {"nudge_interval": 0}, "skills": {"creation_nudge_interval": 0}}
    file.write_text(json.dumps(settings | more))


async def main(model, scenario):
    home = Path(os.environ["HERMES_HOME"])
    configure(
        gateway={"message_timestamps": {"enabled": scenario["times_in_text"]}},
        platform_toolsets={"telegram": ["todo"], "api_server": ["todo"]},
    )
    if scenario["codex"]:
        use_codex(home, scenario["seed"])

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
    if scenario["api"]:
        await call_api(model, truth, scenario)
    else:
        await asyncio.gather(*(converse(runner, model, truth, scenario, n) for n in range(scenario["chats"])))
    return truth.first_write


def run(handler, play):
    """Serves the mock model, plays the scenario of the command line, and prints the result."""
    sys.addaudithook(chat["stay_on_loopback"])
    given = json.loads(sys.argv[1])
    mock = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    mock.random, mock.instant, mock.refused = Random(given["seed"]), given["api"], set()
    mock.usage = given["usage"]
    threading.Thread(target=mock.serve_forever, daemon=True).start()
    chat["configure"](mock.server_port)
    print(json.dumps(asyncio.run(play(mock, given))))


if __name__ == "__main__":
    run(Model, main)
