"""The `needle` and `laya` back ends: small decision models that run in this process, with telemetry off."""

import json
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from solvi_engine.core.wording import shown
from solvi_engine.errors import BackendError, DefinitionError
from solvi_engine.slow.backend import Ask, Backend, Call, Outage, Reading, prose, whole_text
from solvi_engine.slow.interface import MAX_REPLY

# These variables turn off the telemetry of Needle and of the Hugging Face client.
_QUIET = {"NEEDLE_TELEMETRY": "0", "DO_NOT_TRACK": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
# The published Laya models. Automatic routing chooses between the first two.
_CHECKPOINTS = ("english", "multilingual", "typed-decisions")
# One lock for each package, because Needle keeps its state in the process and not in an object.
_engines = {"needle": threading.Lock(), "laya": threading.Lock()}


@contextmanager
def _engine(name: str) -> Iterator[Any]:
    """Import the package and hold its lock. Whatever it raises becomes a BackendError."""
    with _engines[name]:
        os.environ.update(_QUIET)  # read on import
        try:
            yield import_module(name)
        except ModuleNotFoundError as error:
            raise Outage(f"{error.name} is not installed: pip install 'solvi-workbench[{name}]'") from None
        except Exception as error:  # downloads, torch and native code share no narrower base
            kind = BackendError if type(error) is ValueError else Outage
            raise kind(f"{name} failed: {type(error).__name__}: {shown(whole_text(error), 200)}") from None


class Needle(Backend):
    """Cactus Needle, a tool-calling model. Each question is posed as one tool with an enum argument.

    Needle gives only one answer and a score, so the remaining probability is spread evenly over the other options.

    Args:
        generation: The model's generation, 2 or 3.
        **wording: `instructions` and `descriptions`, as for `Backend`.
    """

    name = "needle"
    mode = "tool_call"

    def __init__(self, generation: int = 3, **wording: Any) -> None:
        super().__init__(**wording)
        if generation not in (2, 3):
            raise DefinitionError(f"Needle's generation is 2 or 3; got {shown(generation)}.")
        self.generation = generation

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"generation": self.generation}

    def _behaviour(self) -> dict[str, Any]:
        return {"model": f"needle-{self.generation}"}

    def _read(self, state: object, asks: Sequence[Ask], calls: list[Call]) -> list[Reading]:
        text, readings = prose(state), []
        for ask in asks:
            tool = _tool(ask)
            with (
                _engine(self.name) as needle,
                needle.Needle(tools=[tool], generation=self.generation, stateless=True, auto_date=False) as agent,
            ):
                reply = agent.complete(text)
                calls.append(Call(f"needle-{self.generation}", json.dumps(reply)[:MAX_REPLY]))
                readings.append(_needle_reading(reply, ask, (text + json.dumps(tool, ensure_ascii=False)).isascii()))
        return readings


def _tool(ask: Ask) -> dict[str, Any]:
    meanings = "; ".join(
        f"{option}: {text}" for option, text in zip(ask.options, ask.descriptions, strict=True) if text
    )
    answer = {"type": "string", "enum": [str(option) for option in ask.options], "description": meanings}
    parameters = {"type": "object", "properties": {"answer": answer}, "required": ["answer"]}
    return {"name": "decide", "description": ask.question.text or ask.question.name, "parameters": parameters}


def _needle_reading(reply: dict[str, Any], ask: Ask, english: bool) -> Reading:
    # Needle suppresses a call whose argument is not quoted from the text. An option seldom is, so those calls count.
    made = reply.get("function_calls") or reply.get("suppressed_calls") or [{}]
    chosen = ask.question.answer.find((made[0].get("arguments") or {}).get("answer"))
    if chosen is None:
        return Reading(doubt="Needle chose none of the answers.")
    score, count = reply.get("confidence"), len(ask.options)
    top = min(max(score or 0.0, 1 / count + 1e-6), 1.0)  # just above even, so that its choice stays the likeliest
    doubt = "Needle gave no confidence." if score is None else None
    return Reading.of(
        [top if option == chosen else (1 - top) / (count - 1) for option in ask.options],
        doubt if english else "Needle's confidence means little outside English.",
        distribution="synthesized",
        model_confidence=score,
        suppressed=not reply.get("function_calls"),
    )


class Laya(Backend):
    """Laya, a decision model that scores every option in one forward pass.

    Args:
        model: "english", "multilingual" or "typed-decisions". With None or "auto", Laya chooses by the script that the
            case is written in.
        **wording: `instructions` and `descriptions`, as for `Backend`.
    """

    name = "laya"
    mode = "forward_pass"

    def __init__(self, model: str | None = None, **wording: Any) -> None:
        super().__init__(**wording)
        if model not in (None, "auto", *_CHECKPOINTS):
            raise DefinitionError(f"Laya's model is auto, {', '.join(_CHECKPOINTS)}; got {shown(model)}.")
        self.model = None if model == "auto" else model
        self._router: Any = None

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"model": self.model}

    def load(self) -> None:
        with self._routing() as router:
            router.preload([self.model] if self.model else list(_CHECKPOINTS[:2]))

    @contextmanager
    def _routing(self) -> Iterator[Any]:
        with _engine(self.name) as laya:
            self._router = self._router or laya.Router()
            yield self._router

    def _behaviour(self) -> dict[str, Any]:
        return {"model": self.model or "auto"}

    def _read(self, state: object, asks: Sequence[Ask], calls: list[Call]) -> list[Reading]:
        questions = {ask.question.name: _laya_question(ask) for ask in asks}
        with self._routing() as router:
            reply = router.predict(json.loads(json.dumps(state, default=str)), questions, model=self.model)
            usage, checkpoint = reply.get("usage") or {}, (reply.get("routing") or {}).get("model", self.model)
            text = json.dumps(reply["answers"], default=str)[:MAX_REPLY]
            calls.append(Call(f"laya-{checkpoint}", text, int(usage.get("input_tokens", 0))))
            return [_laya_reading(reply["answers"][ask.question.name], ask, usage) for ask in asks]


def _laya_question(ask: Ask) -> dict[str, Any]:
    kind, described = ask.question.answer.kind, list(zip(ask.options, ask.descriptions, strict=True))
    question: dict[str, Any] = {"type": kind, "instructions": ask.question.text or ask.question.name}
    if kind == "yes_no":
        criteria = {key: text for key, text in zip(ask.keys, ask.descriptions, strict=True) if text}
        return question | {"type": "noul"} | ({"criteria": criteria} if criteria else {})
    if kind == "score":
        return question | {"criteria": [text or str(option) for option, text in described]}
    return question | {"criteria": {str(option): text or None for option, text in described}}


def _laya_reading(answer: dict[str, Any], ask: Ask, usage: dict[str, Any]) -> Reading:
    if "noul" in answer:
        weights = [answer["noul"], 1 - answer["noul"]]
    else:
        keys = range(len(ask.options)) if ask.question.answer.kind == "score" else ask.options
        weights = [answer["probabilities"][str(key)] for key in keys]
    meta = {"model_confidence": answer.get("answer_confidence"), "truncated": bool(usage.get("truncated"))}
    return Reading.of(weights, None, distribution="model", **meta)
