"""What the agent adds to the ledger."""

from solvi_engine.ledger.views import View

AGENT = View(tables={}, indexes={}, on={})
