"""The decision layer: typed questions as a service, with every answer in the ledger."""
