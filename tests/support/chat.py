"""Chats through a real Hermes gateway, whose model is a mock on the loopback interface.

Run it with Hermes on the path: `python chat.py TEXT...`. The model refuses any text that starts
with "refuse". The last line printed is JSON: for each text, the history that the model was sent.
"""

import asyncio
import json
import os
import socket
import sys
import time
import uuid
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
        choice = {"index": 0, "finish_reason": "stop", part: {"role": "assistant", "content": f"re: {text}"}}
        body = json.dumps({"id": "1", "created": 1, "model": "mock", "choices": [choice]})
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
        await runner._handle_message(
            MessageEvent(text=server.current, source=source, message_id=uuid.uuid4().hex)
        )


if __name__ == "__main__":
    sys.addaudithook(stay_on_loopback)
    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    model.prompts = {}
    Thread(target=model.serve_forever, daemon=True).start()
    configure(model.server_port)
    asyncio.run(chat(model, sys.argv[1:]))
    print(json.dumps(model.prompts))
