"""An MCP server in plain JSON-RPC, which does what the SDK's would not. It logs each message that it gets."""

import json
import sys
from pathlib import Path

NAME = {"type": "string", "pattern": r"^\p{L}+$"}
PAGES = {
    None: ([{"name": "greet", "inputSchema": {"type": "object", "properties": {"name": NAME}}}], "a"),
    "a": ([], "b"),
    "b": ([{"name": "broken", "inputSchema": {"type": "object", "required": 5}}], "c"),
    "c": ([{"name": name, "inputSchema": {"type": "object"}} for name in ("hang", "fail", "grow", "die")], None),
}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


for line in sys.stdin:
    with Path(sys.argv[1]).open("a") as log:
        log.write(line)
    message = json.loads(line)
    id, method, params = message.get("id"), message["method"], message.get("params") or {}
    if method == "initialize":
        about = {"serverInfo": {"name": "scripted", "version": "1"}, "capabilities": {"tools": {"listChanged": True}}}
        send(id=id, result=about | {"protocolVersion": params["protocolVersion"]})
    elif method == "tools/list":
        tools, cursor = PAGES[params.get("cursor")]
        send(id=id, result={"tools": tools} | ({"nextCursor": cursor} if cursor else {}))
    elif method != "tools/call" or params["name"] == "fail":
        if id is not None:
            send(id=id, error={"code": -32601, "message": "Not here", "data": {"kept": True}})
    elif params["name"] == "die":
        break
    elif params["name"] == "hang":
        send(method="notifications/progress", params={"progressToken": "p", "progress": 1})
    else:
        if params["name"] == "grow":
            PAGES[None][0][0]["inputSchema"]["properties"]["name"] = {"type": "number"}
            send(method="notifications/tools/list_changed")
        send(id=id, result={"content": [], "_meta": params.get("_meta", {})})
