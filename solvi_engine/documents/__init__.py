"""Clauses in long documents, and pairs of records: what sets them apart from other built systems."""
