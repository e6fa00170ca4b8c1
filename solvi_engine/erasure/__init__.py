"""Erasing a record or a person: finding what goes, redacting what must stay, and retiring models."""
