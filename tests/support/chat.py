"""Chats through a real Hermes gateway, whose model is a mock on the loopback interface.

Run it with Hermes on the path: `python chat.py TEXT...`. The model refuses any text that starts
with "refuse", reads a file for one that starts with "read", and reports a full context for one
that holds "fill". With COMPACT set, Hermes compacts, and the ids of the rows that it appends one by
one go to the file of that name. The last line printed is JSON: for each text, the history that the
model was sent.
"""

import asyncio
import json
import os
import socket
import sys
import time
import uuid
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "messages" not in request:
            return self.send_error(404)
        text = self.server.current
        if request.get("tools"):  # a request for a title has none
            self.server.prompts[text] = [m["content"] for m in request["messages"] if m["role"] != "system"]
        time.sleep(0.2)  # no real model answers faster
        if text.startswith("refuse"):
            return self.answer(400, "application/json", json.dumps({"error": {"message": "Bad request"}}))
        part = "delta" if request.get("stream") else "message"
        message, reason = {"role": "assistant", "content": f"re: {text}"}, "stop"
        if not request.get("tools"):
            message["content"] = f"Summary {uuid.uuid4()}"
        elif text.startswith("read") and request["messages"][-1]["role"] == "user":
            message, reason = {"role": "assistant", "tool_calls": [read_call()]}, "tool_calls"
        tokens = 190_000 if "fill" in text and request["messages"][-1]["role"] == "user" else 10
        usage = {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1}
        choice = {"index": 0, "finish_reason": reason, part: message}
        body = json.dumps({"id": "1", "created": 1, "model": "mock", "choices": [choice], "usage": usage})
        if part == "message":
            return self.answer(200, "application/json", body)
        return self.answer(200, "text/event-stream", f"data: {body}\n\ndata: [DONE]\n\n")

    def answer(self, status, media_type, body):
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def read_call():
    file = Path(os.environ["HERMES_HOME"], f"{uuid.uuid4().hex}.txt")
    file.write_text(f"a line of {file.stem} and then some more\n" * 480)
    function = {"name": "read_file", "arguments": json.dumps({"path": str(file)})}
    return {"index": 0, "id": f"call_{file.stem}", "type": "function", "function": function}


def note_appended_rows(log):
    from hermes_state import SessionDB

    append = SessionDB.append_message

    def noting(*arguments, **named):
        row_id = append(*arguments, **named)
        with open(log, "a") as file:
            print(row_id, file=file)
        return row_id

    SessionDB.append_message = noting


def stay_on_loopback(event, arguments):
    """Hermes looks up model catalogues on the internet, and carries on without them."""
    host = None
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and arguments[0].family != socket.AF_UNIX:
        host = arguments[1][0]
    if host not in (None, "127.0.0.1"):
        raise OSError("this test has no network")


def configure(port):
    endpoint = {"provider": "custom", "base_url": f"http://127.0.0.1:{port}/v1", "api_key": "none"}
    settings = {
        "model": endpoint | {"default": "mock", "context_length": 200_000},
        "platform_toolsets": {"telegram": ["todo"]},
        "compression": {"enabled": False},
        "security": {"allow_lazy_installs": False, "tirith_enabled": False},
    }
    if "COMPACT" in os.environ:
        settings["platform_toolsets"] = {"telegram": ["file"]}
        settings["approvals"] = {"destructive_slash_confirm": False}
        settings["compression"] = {
            "enabled": True,
            "in_place": True,
            "protect_last_n": 8,
            "target_ratio": 0.1,
        }
    Path(os.environ["HERMES_HOME"], "config.yaml").write_text(json.dumps(settings))
    os.environ["GATEWAY_ALLOW_ALL_USERS"] = "true"
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]


async def chat(server, texts):
    from gateway.config import GatewayConfig, Platform
    from gateway.platforms.base import MessageEvent
    from gateway.run import GatewayRunner
    from gateway.session import SessionSource

    runner = GatewayRunner(GatewayConfig())
    source = SessionSource(platform=Platform("telegram"), chat_id="chat", chat_type="dm", user_id="person")
    for server.current in texts:
        sent = datetime.now(UTC).replace(microsecond=0)  # as Telegram gives it
        await runner._handle_message(
            MessageEvent(text=server.current, source=source, message_id=uuid.uuid4().hex, timestamp=sent)
        )


if __name__ == "__main__":
    sys.addaudithook(stay_on_loopback)
    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    model.prompts = {}
    Thread(target=model.serve_forever, daemon=True).start()
    configure(model.server_port)
    if "COMPACT" in os.environ:
        note_appended_rows(os.environ["COMPACT"])
    asyncio.run(chat(model, sys.argv[1:]))
    print(json.dumps(model.prompts))
