"""Knowledge as an agent uses it: facts, with the goals, gates and action model that are code."""

from solvi_engine.agent.affected_steps import affected_steps
from solvi_engine.agent.goals import Goals, Vocabulary
from solvi_engine.agent.risk import ActionModel
from solvi_engine.systems.importing import ImportableFacts
from solvi_engine.systems.registry import StorageWithRegistry


class AgentKnowledge(ImportableFacts, Goals):
    """Its retractions also list the agents' steps that rested on what is taken back."""

    def __init__(
        self, storage: StorageWithRegistry, *, vocabulary: Vocabulary | None = None, actions: ActionModel | None = None
    ) -> None:
        ImportableFacts.__init__(self, storage, affected_steps)
        Goals.__init__(self, vocabulary, actions)
