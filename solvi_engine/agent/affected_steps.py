"""Which stored steps rested on an item: those that the agent chooses or plans otherwise without it."""

from collections.abc import Iterable

from solvi_engine.agent.memory import SEPARATOR, Amend
from solvi_engine.agent.records import StepBody, step_numbers
from solvi_engine.agent.replay import StepRerun
from solvi_engine.knowledge.effects import AffectedStep
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection

MOST_STEPS = 5_000  # of one agent, the latest; each takes a search


def affected_steps(
    connection: Connection, subjects: Iterable[str], records: range, amend: Amend
) -> tuple[list[AffectedStep], int]:
    """Each step is taken in its recorded state. Also counts the steps that cannot be told: too old, or after a gap."""
    names = {subject.partition(SEPARATOR)[0] for subject in subjects if SEPARATOR in subject}
    affected, unknown = [], 0
    for agent in sorted(names):
        rerun = StepRerun(agent, amend)
        seqs = [seq for seq in step_numbers(connection, "agent", agent, records.start) if seq in records]
        unknown += len(seqs[:-MOST_STEPS])
        for seq in seqs[-MOST_STEPS:]:
            record = fetch_seq(connection, seq)
            again = rerun.choose(connection, seq, step := record.read(StepBody))
            if not again.has_history:
                unknown += 1
            elif again.choice != step.choice:
                affected.append(AffectedStep(record.id, agent, step.sight.place, step.choice, again.choice))
    return affected, unknown
