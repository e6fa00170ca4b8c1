"""Creates back ends, from a name and the DECISION_* environment variables or from stored settings."""

import json
import os
import threading
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from solvi_engine.core.wording import shown, suggestion
from solvi_engine.errors import DefinitionError
from solvi_engine.slow.backend import Backend


class BackendKind(NamedTuple):
    home: str  # "module.Class" within this package; it is imported on first use
    description: str
    variables: Mapping[str, Callable[[str], object]]  # DECISION_[NAME_]X sets the argument x


def _numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


_LLM_VARIABLES: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("MODEL", "BASE_URL", "MODE"), str),
    **dict.fromkeys(("SAMPLES", "MAX_TOKENS", "CONCURRENCY", "RETRIES", "TOKEN_BUDGET"), int),
    **dict.fromkeys(("TEMPERATURE", "TIMEOUT", "BUDGET"), float),
    "PRICE": _numbers,
}
# For these arguments the environment overrides stored settings, so that a spent budget can be raised.
_SPENDING = ("price", "budget", "token_budget")
KINDS = {
    "encoder": BackendKind(
        "similarity.Similarity", "Compares the case with each answer's description. Uncalibrated.", {}
    ),
    "openai": BackendKind("llm.LLM", "A language model behind an OpenAI-compatible endpoint.", _LLM_VARIABLES),
    "needle": BackendKind("local.Needle", "Cactus Needle, in this process.", {"NEEDLE_GENERATION": int}),
    "laya": BackendKind("local.Laya", "The Laya decision model, in this process.", {"LAYA_MODEL": str}),
}

# Equal settings give the same object, so that a process has one budget and one concurrency limit for them.
_made: dict[str, Backend] = {}
_making = threading.Lock()


def default_name() -> str:
    return os.environ.get("DECISION_BACKEND", "").strip() or "encoder"


def missing_step(name: str) -> str | None:
    """What must be done before this back end can be offered, if anything."""
    if name == "openai" and default_name() != name and not any(map(_variable, ("BASE_URL", "MODEL"))):
        return "Set DECISION_BASE_URL and DECISION_MODEL, and DECISION_API_KEY if the server wants a key."
    if name in ("needle", "laya") and not find_spec(name):
        return f"Install it with: pip install 'solvi-workbench[{name}]'"
    return None


def backend_named(name: str) -> Backend:
    """The back end of this name, set up by the environment variables."""
    return backend_from({"backend": name} | _from_environment(name))


def backend_from(settings: Mapping[str, Any]) -> Backend:
    """The back end with these settings.

    The environment's API key, price and budgets apply only to the address that the environment names. For that address
    they override the stored ones.
    """
    arguments = dict(settings)
    module, _, attribute = _kind(name := arguments.pop("backend", None)).home.partition(".")
    if name == "openai":
        from solvi_engine.slow.llm import DEFAULT_URL, named_address

        named = named_address() or DEFAULT_URL
        arguments |= {"base_url": arguments.get("base_url") or named, "api_key": ""}
        if str(arguments["base_url"]).rstrip("/") == named:
            limits = {key: value for key, value in _from_environment(name).items() if key in _SPENDING}
            arguments |= limits | {"api_key": _variable("API_KEY")}
    try:
        backend: Backend = getattr(import_module(f"solvi_engine.slow.{module}"), attribute)(**arguments)
    except TypeError as error:
        raise DefinitionError(f"These are not the settings of a back end: {error}") from None
    with _making:
        return _made.setdefault(json.dumps([backend.settings(), arguments.get("api_key")], sort_keys=True), backend)


def _from_environment(name: str) -> dict[str, Any]:
    settings = {}
    for variable, read in _kind(name).variables.items():
        if text := _variable(variable):
            try:
                settings[variable.lower().removeprefix(f"{name}_")] = read(text)
            except ValueError:
                wanted = "a whole number" if read is int else "a number"
                raise DefinitionError(f"DECISION_{variable} must be {wanted}; got {shown(text)}.") from None
    return settings


def _kind(name: object) -> BackendKind:
    if not isinstance(name, str) or name not in KINDS:
        raise DefinitionError(f"There is no back end {shown(name)}. {suggestion(name, KINDS)}")
    return KINDS[name]


def _variable(name: str) -> str:
    return os.environ.get(f"DECISION_{name}", "").strip()
