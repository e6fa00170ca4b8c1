"""Connections to other programs: the MCP server and its installer, the Jev HTTP API, and the guard's proxy."""
