"""What the decision layer adds to the ledger."""

from solvi_engine.ledger.views import View

LAYER = View(tables={}, indexes={}, on={})
