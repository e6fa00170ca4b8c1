"""Replaying a stored run."""

from collections.abc import Sequence

from solvi_engine.errors import DefinitionError
from solvi_engine.ledger.records import Record
from solvi_engine.specialist.runs import RunBody
from solvi_engine.specialist.specialist import Specialist


def differences(record: Record, code: Sequence[object]) -> str | None:
    """Replay a `run` record with the specialist of its name in `code`, and describe the problems, if any."""
    body = record.read(RunBody)
    named = [each for each in code if isinstance(each, Specialist) and each.name == body.system]
    if not named:
        raise DefinitionError(
            f"The code of the specialist “{body.system}” is not loaded. Pass it, or use --system module:attribute."
        )
    specialist = next((each for each in named if str(each.version) == body.run.get("version")), named[0])
    return " ".join(specialist.replay(body.run).problems) or None
