"""The hash-chained ledger, its database and the views that are kept beside it."""
