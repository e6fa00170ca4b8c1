"""Calls and conversations in the OpenAI and Anthropic shapes, reduced to who said what."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from msgspec import Struct

from solvi_engine.core.wording import encodable, shown
from solvi_engine.errors import InputError

MAX_MESSAGES = 100_000  # this and the next bound the work that one call can cause
MAX_CHARACTERS = 10_000_000  # of the whole conversation

Role = Literal["user", "assistant", "system", "tool"]
_ROLES: dict[str, Role] = {
    "user": "user",
    "assistant": "assistant",
    "system": "system",
    "developer": "system",
    "tool": "tool",
    "function": "tool",
}
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_CALL_BLOCKS = ("tool_use", "server_tool_use", "mcp_tool_use", "function_call")
# How chat templates and ReAct loops hand a result back. The whole message counts as output: output can close a tag.
_RESULT_TAG = re.compile(r"[<\[](?:tool|function)[_ -]?(?:results?|responses?|outputs?)\b|<observation>", re.I)
_RESULT_LEAD = re.compile(
    r"\s*(?:observation|(?:tool|function|api)[_ ](?:result|response|output)\b[^:\n]{0,60}):", re.I
)


class Message(Struct, frozen=True, omit_defaults=True, gc=False):
    role: Role
    text: str
    tool: str | None = None  # whose output this is; None when it is not known, and for an error
    asked: str = ""  # the arguments that the tool was called with


def read_call(call: object) -> tuple[str, Any]:
    """The tool's name and its arguments. Arguments that are not valid JSON stay text, for the guard to deny."""
    name, arguments = _name_and_arguments(_mapping(call, "A call"))
    if not isinstance(name, str):
        raise InputError(f'A call is {{"name": ..., "arguments": {{...}}}}; got {shown(call)}.')
    if not isinstance(arguments, str):
        return name, {} if arguments is None else arguments
    try:
        return name, json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        return name, arguments


def read_messages(messages: Iterable[object]) -> list[Message]:
    if isinstance(messages, str | Mapping) or not isinstance(messages, Iterable):
        raise InputError(f'Messages are a list of {{"role": ..., "content": ...}}; got {shown(messages)}.')
    reader = _Reader()
    for number, message in enumerate(messages, 1):
        if number > MAX_MESSAGES:
            raise InputError(f"A conversation has at most {MAX_MESSAGES:,} messages.")
        try:
            reader.add(message)
        except (InputError, TypeError, RecursionError) as error:
            raise InputError(f"Message {number} cannot be read. {error}") from None
    if sum([len(message.text) for message in reader.messages]) > MAX_CHARACTERS:
        raise InputError(f"A conversation has at most {MAX_CHARACTERS:,} characters.")
    return reader.messages


class _Reader:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._calls: dict[object, tuple[Any, Any]] = {}  # by id, and the latest of each tool by name
        self._wrapped = False  # this message has shown itself to be a tool's output

    def add(self, given: Any) -> None:
        if type(given) is Message:
            self.messages.append(given)
            return
        message = given if type(given) is dict else _mapping(given, "A message")
        role, content = _ROLES.get(message.get("role", "")), message.get("content")
        self._wrapped = False
        if role is None:
            if "role" in message or "type" not in message:
                raise InputError(f"Its role is {shown(message.get('role'))}, not one of {', '.join(_ROLES)}.")
            self._block("assistant", message)  # an item of OpenAI's Responses API
        elif role == "tool" or "tool_call_id" in message:
            self._output(message.get("tool_call_id"), content, message.get("name"), message.get("is_error"))
        elif type(content) is str:
            self._said(role, content)
        elif content is not None:
            for block in content if isinstance(content, list | tuple) else [content]:
                self._block(role, block)
        if role == "assistant":
            for call in message.get("tool_calls") or ():
                self._called(_mapping(call, "A tool call"))
            if call := message.get("function_call"):
                self._called(_mapping(call, "A function call"))

    def _block(self, role: Role, given: object) -> None:
        block = {"type": "text", "text": given} if isinstance(given, str) else _mapping(given, "A part of the content")
        kind = str(block.get("type"))
        if kind in _TEXT_BLOCKS:
            self._said(role, _text_of(block.get("text")))
        elif kind in _CALL_BLOCKS:
            if role == "assistant":
                self._called(block)
        elif kind.endswith(("_result", "_output", "document")):
            content = block.get("content") or block.get("output") or block.get("source")
            self._output(block.get("tool_use_id") or block.get("call_id"), content, None, block.get("is_error"))

    def _said(self, role: Role, text: str) -> None:
        if role == "user" and (self._wrapped or _is_wrapped_output(text)):
            role, self._wrapped = "tool", True
        if text:
            self.messages.append(Message(role, encodable(text)))

    def _called(self, call: Mapping[str, Any]) -> None:
        name, _ = called = _name_and_arguments(call)
        self._calls[call.get("call_id") or call.get("id") or (name,)] = self._calls[name,] = called

    def _output(self, call_id: object, content: object, name: object, failed: object) -> None:
        name, arguments = self._calls.get(call_id) or self._calls.get((name,)) or (name, None)
        tool = encodable(name) if isinstance(name, str) and not failed else None
        self.messages.append(Message("tool", encodable(_text_of(content)), tool, encodable(_json(arguments))))


def _is_wrapped_output(text: str) -> bool:
    return bool(_RESULT_LEAD.match(text) or (("<" in text or "[" in text) and _RESULT_TAG.search(text)))


def _name_and_arguments(call: Mapping[str, Any]) -> tuple[Any, Any]:
    if call.get("function"):
        call = _mapping(call["function"], "A call's “function”")
    return call.get("name"), call.get("arguments", call.get("input", call.get("args")))


def _mapping(value: Any, what: str) -> Mapping[str, Any]:
    if type(value) is dict or isinstance(value, Mapping):
        return value
    if not hasattr(value, "model_dump"):  # the objects of the official SDKs
        raise InputError(f"{what} is a mapping; got {shown(value)}.")
    return dict(value.model_dump())


def _text_of(content: object) -> str:
    if isinstance(content, list | tuple):
        return "\n".join(map(_text_of, content))
    if isinstance(content, dict) and content.get("type") in (*_TEXT_BLOCKS, "image", "base64"):
        return _text_of(content.get("text", content.get("data") if content["type"] == "text" else None))
    return _json(content)


def _json(value: object) -> str:
    if value is None or isinstance(value, str):
        return str(value or "")
    return json.dumps(value, ensure_ascii=False, default=str)
