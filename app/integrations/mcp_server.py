"""The decision layer as an MCP server over stdio."""

from collections.abc import Callable
from typing import Any, NamedTuple

import anyio
import msgspec
from mcp import types
from pydantic import Field, SkipValidation, ValidationError

import solvi_engine as sv
from solvi_engine.errors import NotFound
from solvi_engine.public import Closed, ContractError, Layer, QuestionSpecs, decision_stats, shown, suggestion
from solvi_workbench.integrations.stdio import serve_tools
from solvi_workbench.integrations.targets import GUIDE, NAME


# The layer checks the fields marked SkipValidation itself; their types are here for the published schema.
class Stated(Closed):
    state: SkipValidation[str | dict[str, Any] | list[Any]] = Field(description="The case: a text or any JSON.")


class Evaluate(Stated):
    questions: SkipValidation[QuestionSpecs] = Field(description="The questions, each under an id of your choice.")
    model: str | None = Field(None, description="A back end or a system. Leave it out for the server's default.")


class AskSystem(Stated):
    system: str = Field(description="A name from list_systems.")


class ListSystems(Closed):
    archived: bool = Field(False, description="List the archived systems instead. They take no cases.")


class Identified(Closed):
    decision_id: str


class OutcomeArguments(Identified):
    outcome: SkipValidation[bool | dict[str, bool]] = Field(description="Was it right? For all, or by question id.")
    note: str | None = None


class Stats(Closed):
    model: str | None = Field(None, description="Only the evaluations that named this model in their reply.")


class McpTool(NamedTuple):
    arguments: type[Closed]
    run: Callable[[Any], dict[str, Any]]
    description: str
    reads_only: bool = False


def tools(workspace: sv.Workspace) -> dict[str, McpTool]:
    layer = Layer(workspace)
    layer.warm_up()

    def list_systems(given: ListSystems) -> dict[str, Any]:
        from solvi_workbench.presentation import system_replies  # It loads numpy, which the start should not wait for.

        listed = layer.list_systems(given.archived)
        return listed | {"status": {name: system_replies.health(workspace.status(name)) for name in listed["systems"]}}

    return {
        "evaluate": McpTool(
            Evaluate,
            lambda given: layer.evaluate(given.state, given.questions, given.model).as_json(),
            "Answer typed questions (noul, choice, score) about a state, with probabilities. Confidence is the margin "
            "between the two likeliest options, not the chance of being right. Describe every option in words.",
        ),
        "record_outcome": McpTool(
            OutcomeArguments,
            lambda given: layer.record_outcome(given.decision_id, given.outcome, given.note),
            "Record whether the answers of an evaluation were right. The latest outcome replaces earlier ones.",
        ),
        "decision_stats": McpTool(
            Stats,
            lambda given: decision_stats(workspace, given.model),
            "Confidence against the recorded outcomes, by tenths.",
            reads_only=True,
        ),
        "list_systems": McpTool(
            ListSystems,
            list_systems,
            "The systems of this workspace, with their questions and options. Under status, each has its health, and "
            "a flag that says what is wrong just now.",
            reads_only=True,
        ),
        "ask_system": McpTool(
            AskSystem,
            lambda given: layer.ask_system(given.system, given.state),
            "Ask a system of this workspace, under its checks and its promise. With answered_by human the answer is "
            "null and the case waits for a person: do not guess, and call get_decision later.",
        ),
        "get_decision": McpTool(
            Identified,
            lambda given: layer.get_decision(given.decision_id),
            "Where a system's decision stands: final_answer is the person's, once one has answered.",
            reads_only=True,
        ),
    }


def serve(workspace: sv.Workspace) -> None:
    offered = tools(workspace)
    listing = [
        types.Tool(
            name=name,
            description=tool.description,
            input_schema=tool.arguments.model_json_schema(),
            annotations=types.ToolAnnotations(read_only_hint=tool.reads_only, destructive_hint=False),
        )
        for name, tool in offered.items()
    ]

    async def call(request: types.CallToolRequestParams) -> types.CallToolResult:
        result = await anyio.to_thread.run_sync(_call, offered, request.name, request.arguments or {})
        text = types.TextContent(text=msgspec.json.encode(result).decode())
        return types.CallToolResult(content=[text], structured_content=result)

    anyio.run(serve_tools, NAME, listing, call, GUIDE)


def _call(offered: dict[str, McpTool], name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    if name not in offered:
        raise NotFound(f"There is no tool {shown(name)}. {suggestion(name, offered)}")
    try:
        given = offered[name].arguments.model_validate(arguments)
    except ValidationError as error:
        raise ContractError.of(error) from None
    return offered[name].run(given)
