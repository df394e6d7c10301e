"""An OpenAI-compatible server on loopback, whose every response a test can script."""

import json
import socket
import threading
import time
import zlib
from collections import Counter, namedtuple
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import statement

Response = namedtuple("Response", "body status headers", defaults=(200, {}))
HANG_UP = Response(None)
WORDS = {"for": "agree", "against": "disagree", "neutral": "neutral"}


def reply(content, finish="stop", *, top=None, usage=(10, 2), **message):
    """`top` lists the likeliest tokens at each place, the first being the one that was written."""
    choice = {"index": 0, "finish_reason": finish, "message": {"content": content, **message}}
    if top:
        listed = [[{"token": t, "logprob": p} for t, p in place.items()] for place in top]
        choice["logprobs"] = {"content": [each[0] | {"top_logprobs": each} for each in listed]}
    counts = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    return Response({"model": "mock-2026", "choices": [choice], "usage": counts})


def error(status, message, headers=None, **more):
    return Response({"error": {"message": message, **more}}, status, headers or {})


def prompt_of(request):
    content = request["messages"][-1]["content"] if "messages" in request else request["prompt"]
    return content[0]["text"] if "messages" in request and isinstance(content, list) else content


def post_of(request):
    """None for a request that is about no row."""
    prompt = prompt_of(request)
    return statement(prompt) if "statement: " in prompt else None


def word_for(post):
    return list(WORDS)[zlib.crc32((post or "").encode()) % 3]


def answer(request):
    """As a well-behaved server does. The word depends on the post alone."""
    word = word_for(post_of(request))
    place = {word: -0.5} | {other: -2.0 for other in WORDS if other != word}
    tokens = [{'{"answer":"': 0.0}, place, {'"}': 0.0}] if "response_format" in request else [place]
    text = "".join(next(iter(each)) for each in tokens)
    return reply(text, top=tokens if request.get("logprobs") else None)


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        pass  # a client that has gone


class MockServer:
    def __init__(self, respond=answer, models=None):
        self.respond, self.models = respond, models
        self.requests, self.headers, self.paths = [], [], []
        self.port, self._connections = 0, set()
        self.trickles = lambda body: False

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    @property
    def row_requests(self):
        return [request for request in self.requests if post_of(request)]

    @property
    def asked(self):
        return Counter(map(post_of, self.row_requests))

    def start(self):
        self._server = _Server(("127.0.0.1", self.port), self._handler())
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    __enter__ = start

    def __exit__(self, *_):
        self.stop()

    def _handler(mock):
        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def setup(self):
                super().setup()
                mock._connections.add(self.connection)

            def do_GET(self):
                self.send(Response({"data": mock.models}) if mock.models else error(404, "None."))

            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                mock.requests.append(request)
                mock.headers.append({name.lower(): each for name, each in self.headers.items()})
                mock.paths.append(self.path)
                response = mock.respond(request)
                if isinstance(response.body, dict) and response.body.get("model") == "mock-2026":
                    dated = {"model": f"{request.get('model')}-2026"}
                    response = response._replace(body=response.body | dated)
                self.send(response)

            def send(self, response):
                if response is HANG_UP:
                    self.close_connection = True
                    return
                body = response.body
                data = (body if isinstance(body, str) else json.dumps(body)).encode()
                self.send_response(response.status)
                for name, value in {"Content-Length": len(data), **response.headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                while mock.trickles(body):
                    self.wfile.write(data[:1])
                    data = data[1:]
                    time.sleep(0.1)
                self.wfile.write(data)

            def log_message(self, *_):
                pass

        return Handler
