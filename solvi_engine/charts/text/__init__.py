"""Reads the figures of an English text: their sizes, their signs and what they belong to."""
