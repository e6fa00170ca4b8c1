"""What the guard adds to the ledger."""

from solvi_engine.ledger.views import View

GUARD = View(tables={}, indexes={}, on={})
