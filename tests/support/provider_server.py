"""A loopback server that speaks enough of the OpenAI and Anthropic protocols for their real clients."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ProviderServer(ThreadingHTTPServer):
    """Calls multiply(6, 7), then answers with its result. `fault` is a status, "cut" or "hang"."""

    daemon_threads = True
    structured = "{}"  # its JSON for a request that has a schema for the reply

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests, self.fault, self.closing = [], None, threading.Event()
        self.replacements = {}  # of parts of each response's text
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def url(self, provider):
        return f"http://127.0.0.1:{self.server_port}" + "/v1" * (provider == "openai")

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body, fault = json.loads(self.rfile.read(int(self.headers["content-length"]))), self.server.fault
        self.server.requests.append(body)
        if fault == "hang":
            self.server.closing.wait(30)
            return
        if isinstance(fault, int):
            key = self.headers.get("x-api-key") or self.headers.get("authorization")
            self._send(fault, "application/json", json.dumps({"error": {"message": f"Refused {key}"}}))
            return
        last = body["messages"][-1]
        result = last["content"] if last["role"] == "tool" else None
        if isinstance(last["content"], list) and last["content"][0].get("type") == "tool_result":
            result = last["content"][0]["content"]
        anthropic = self.path.endswith("/messages")
        forced = body["tool_choice"].get("name") if isinstance(body.get("tool_choice"), dict) else None
        if "response_format" in body:
            whole, events = _openai("structured", [self.server.structured])
        elif forced and anthropic:
            whole, events = _anthropic(None, forced, [self.server.structured])
        else:
            whole, events = (_anthropic if anthropic else _openai)(result)
        if not body.get("stream"):
            self._send(200, "application/json", json.dumps(whole))
            return
        if not (anthropic or body.get("stream_options", {}).get("include_usage")):
            events = events[:-1]  # OpenAI sends the usage in a stream only if it is asked to
        events = events[:3] if fault == "cut" else events
        names = [f"event: {event['type']}\n" if anthropic else "" for event in events]
        text = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events))
        self._send(200, "text/event-stream", text + "data: [DONE]\n\n" * (not anthropic and fault is None))

    def _send(self, status, kind, text):
        for old, new in self.server.replacements.items():
            text = text.replace(old, new)
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(text.encode())


_PIECES = ['{"a": 6,', ' "b": 7}']


def _openai(result, words=None):
    head = {"id": f"chatcmpl-{result}", "model": "m", "created": 1}
    usage = {"prompt_tokens": 11, "completion_tokens": 5, "total_tokens": 16}
    call = {"index": 0, "id": "call_1", "type": "function", "function": {"name": "multiply", "arguments": ""}}
    if result:
        words = words or ["It ", "is ", f"{result}."]
        message, finish = {"content": "".join(words)}, "stop"
        deltas = [{"role": "assistant", "content": words[0]}, *({"content": word} for word in words[1:])]
    else:
        whole = {**call, "function": {"name": "multiply", "arguments": "".join(_PIECES)}}
        message, finish = {"content": None, "tool_calls": [whole]}, "tool_calls"
        deltas = [{"role": "assistant", "tool_calls": [call]}]
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} for piece in _PIECES]
    choices = [[{"index": 0, "delta": delta}] for delta in deltas]
    choices.append([{"index": 0, "delta": {}, "finish_reason": finish}])
    chunk = {**head, "object": "chat.completion.chunk"}
    events = [{**chunk, "choices": one} for one in choices] + [{**chunk, "choices": [], "usage": usage}]
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
    return {**head, "choices": [choice], "usage": usage}, events


def _anthropic(result, tool="multiply", pieces=_PIECES):
    usage = {"input_tokens": 11, "output_tokens": 5}
    head = {"id": f"msg_{result}", "type": "message", "role": "assistant", "model": "m", "usage": usage}
    if result:
        first, stop = {"type": "text", "text": ""}, "end_turn"
        block = {**first, "text": f"It is {result}."}
        deltas = [{"type": "text_delta", "text": text} for text in ("It is ", f"{result}.")]
    else:
        first, stop = {"type": "tool_use", "id": "call_1", "name": tool, "input": {}}, "tool_use"
        block = {**first, "input": json.loads("".join(pieces))}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    events = [
        {"type": "message_start", "message": {**head, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": first},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]
    return {**head, "content": [block], "stop_reason": stop}, events
