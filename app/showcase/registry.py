"""The shows of the Arcade and the Playground, in the order of their tabs."""

from contextlib import suppress

import solvi_engine as sv
from solvi_workbench.showcase import agents, attacks, examples, playground
from solvi_workbench.showcase.prebuilt import backup_after, once
from solvi_workbench.showcase.shows import Show

ARCADE: tuple[type[Show], ...] = (
    agents.Learning,
    agents.Forgetting,
    agents.Bridge,
    attacks.FoolTheGuard,
    attacks.ForgeARecord,
    attacks.BreakThePromise,
)
PLAYGROUND: tuple[type[Show], ...] = (
    playground.Leave,
    playground.Refunds,
    playground.Tickets,
    playground.Contract,
    playground.Typed,
    playground.Chart,
    playground.RetractionExample,
)


def warm_up() -> None:
    """Build the shared systems ahead of the first visitor. A fault shows in the tab that needs the system."""
    with suppress(sv.SolviError):
        backup_after(examples.build_refunds)
        once(attacks.scored_tickets)
