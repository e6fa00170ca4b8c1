"""An OpenAI-compatible server on loopback whose replies and faults are scripted. The benchmark uses it too."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, *, tokens=None, usage=(100, 10), finish="stop", model="mock-2027"):
    """A reply as (status, body, headers). `tokens` gives the first token's alternatives and their log-probabilities."""
    ranked = tokens and {"content": [{"top_logprobs": [{"token": t, "logprob": p} for t, p in tokens.items()]}]}
    text = json.dumps(content) if isinstance(content, dict) else content
    choice = {"message": {"role": "assistant", "content": text}, "logprobs": ranked, "finish_reason": finish}
    counts = usage and {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    return 200, {"model": model, "choices": [choice], "usage": counts}, {}


def refusal(status, message="no", headers=None):
    return status, {"error": {"message": message}}, headers or {}


def first_answers(request):
    """Gives the first answer of every question 0.8."""
    asked = request["response_format"]["json_schema"]["schema"]["properties"]
    stated = {}
    for name, question in asked.items():
        first, *others = question["properties"]
        stated[name] = {first: 0.8} | {other: 0.2 / len(others) for other in others}
    return completion(stated)


class MockLLM(ThreadingHTTPServer):
    """Replies with each item of `script` in turn, and then with `usual`. An item is a reply, or a function of the
    request that gives one."""

    request_queue_size = 512

    def __init__(self, delay=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.usual, self.delay = [], first_answers, delay
        self.requests, self.keys = [], []
        self.active = self.most_active = 0
        self.lock, self.closing = threading.Lock(), threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def environment(self):
        return {"DECISION_BACKEND": "openai", "DECISION_BASE_URL": self.url, "DECISION_MODEL": "mock"}

    def hang(self, request):
        self.closing.wait()
        return refusal(500)

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        mock, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with mock.lock:
            mock.requests.append(request)
            mock.keys.append(self.headers["Authorization"])
            mock.active += 1
            mock.most_active = max(mock.most_active, mock.active)
            reply = mock.script.pop(0) if mock.script else mock.usual
        time.sleep(mock.delay)
        status, body, headers = reply(request) if callable(reply) else reply
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        with mock.lock:
            mock.active -= 1
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def handle(self):
        with suppress(ConnectionError):  # a client that gave up
            super().handle()

    def log_message(self, *arguments):
        pass
