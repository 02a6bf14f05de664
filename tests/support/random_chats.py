"""Random chats through a stock Hermes gateway: few texts, many failures and resends, and commands between.

Run it with Hermes on the path: `python random_chats.py SCENARIO_JSON`. Nothing of Hermes is patched or
watched. The last line printed is JSON: for each chat, the sends that `ledger.py` describes.
"""

import asyncio
import os
import re
import runpy
import sqlite3
import threading
import time
import uuid
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from random import Random

record = runpy.run_path(str(Path(__file__).with_name("record.py")))

ANSWERS = {"ok": "Noted.", "go on": "Done.\n\n", "status?": "Nothing has changed."}
COMMANDS = {"/retry": 4, "/branch": 2, "/compress": 2, "/undo": 2}  # with their weights, as below
FATES = {
    "answer": 5,
    "tool, answer": 2,
    "refusal": 7,
    "tool, refusal": 2,
    "no provider": 1,
    "cannot start": 1,
}
# Two of the fates are mistakes in the settings. Hermes makes no agent for a model with so small a context.
SOUND = {"provider": "custom", "context_length": 200_000}
MISTAKES = {"no provider": {"provider": "misspelt"}, "cannot start": {"context_length": 1000}}
# The platform, and whether its messages have ids and times in whole seconds.
PLATFORMS = (("telegram", True, True), ("signal", False, False), ("discord", True, False))


class Model(record["Model"]):
    """Does to each send what its fate says, and notes that in the send's `model`."""

    def respond(self, request):
        if not request.get("tools"):  # for a title or a summary
            return self.say(request, {"role": "assistant", "content": f"Summary {uuid.uuid4().hex}"})
        messages = request["messages"]
        chat = self.server.chats[int(re.search(r"person-(\d+)", str(messages[0]["content"]))[1])]
        send = chat.sends[-1]
        time.sleep(send["delay"])
        if send["fate"].startswith("tool") and not send["model"]:
            call = {"index": 0, "id": "call_0" if chat.number % 2 else uuid.uuid4().hex, "type": "function"}
            call["function"] = {"name": "todo", "arguments": "{}"}
            message = {"role": "assistant", "content": "Let me look.", "tool_calls": [call]}
        elif send["fate"].endswith("answer"):
            prompt = next(str(m["content"]) for m in reversed(messages) if m["role"] == "user")
            answer = next((ANSWERS[text] for text in ANSWERS if prompt.endswith(text)), "Well.")
            message = {"role": "assistant", "content": answer}
        else:
            send["model"].append(None)
            return self.refuse()
        send["model"].append(message["content"])
        return self.say(request, message)


class Chat:
    def __init__(self, runner, seed, number):
        from gateway.config import Platform
        from gateway.session import SessionSource

        self.runner, self.number, self.random, self.sends = runner, number, Random(f"{seed} {number}"), []
        platform, self.has_ids, self.whole_seconds = PLATFORMS[number % len(PLATFORMS)]
        self.source = SessionSource(
            platform=Platform(platform), chat_id=f"c{number}", user_id="u", user_name=f"person-{number}"
        )
        self.prompt, self.answered = "ok", True

    def pick(self, weights):
        return self.random.choices(list(weights), list(weights.values()))[0]

    def next_send(self):
        """The text and its fate. People mostly repeat a prompt that got no answer."""
        fate = self.pick(FATES)
        if self.sends and self.random.random() < 0.3:
            text = self.pick(COMMANDS)
        elif self.random.random() < (0.4 if self.answered else 0.85):
            text = self.prompt
        else:
            text = self.prompt = self.random.choice(list(ANSWERS))
        if text == "/retry" or text not in COMMANDS:
            self.answered = fate.endswith("answer")
            return text, fate
        return text, "answer"

    async def send(self, text, fate):
        from gateway.platforms.base import MessageEvent

        await asyncio.sleep(self.random.uniform(0.1, 1.2))
        message_id = f"{self.number}.{len(self.sends)}" if self.has_ids else None
        send = {"text": text, "fate": fate, "delay": self.random.choice([0, 0.05, 0.4]), "model": []}
        self.sends.append(send)
        sent = datetime.fromtimestamp(time.time() // 1 if self.whole_seconds else time.time(), UTC)
        event = MessageEvent(text=text, source=self.source, message_id=message_id, timestamp=sent)
        await self.runner._handle_message(event)
        send["session"] = self.runner.session_store.get_or_create_session(self.source).session_id
        send["rows"] = live_rows(send["session"])


def live_rows(session_id):
    sql = """SELECT id, role, coalesce(content, ''), platform_message_id FROM messages
        WHERE session_id = ? AND active AND role != 'session_meta' ORDER BY id"""
    with closing(sqlite3.connect(Path(os.environ["HERMES_HOME"], "state.db"), timeout=30)) as connection:
        return connection.execute(sql, (session_id,)).fetchall()


async def main(model, scenario):
    record["configure"](
        platform_toolsets={platform: ["todo"] for platform, *_ in PLATFORMS},
        compression={"enabled": False, "protect_first_n": 1, "protect_last_n": 3},  # short chats compress too
    )

    from gateway.config import GatewayConfig
    from gateway.run import GatewayRunner

    runner = GatewayRunner(GatewayConfig())
    locks = Path(os.environ["HERMES_HOME"], "state.db"), Random(scenario["seed"])
    threading.Thread(target=record["hold_locks"], args=locks, daemon=True).start()
    chats = model.chats = [Chat(runner, scenario["seed"], number) for number in range(scenario["chats"])]
    for _ in range(scenario["turns"]):
        sends = [(chat, *chat.next_send()) for chat in chats]
        await asyncio.gather(*(chat.send(text, fate) for chat, text, fate in sends if fate not in MISTAKES))
        for mistake, values in MISTAKES.items():  # in turn, because all chats share the settings
            record["set_model"](**values)
            await asyncio.gather(*(chat.send(text, fate) for chat, text, fate in sends if fate == mistake))
            record["set_model"](**SOUND)
    # On 0.16 a repair puts off some sessions that have not ended, which would hide a wrong merge.
    await asyncio.gather(*(chat.send("/new", "answer") for chat in chats))
    return [chat.sends for chat in chats]


if __name__ == "__main__":
    record["run"](Model, main)
