"""The decision layer to the outside: MCP, the Jev protocol, and client installers."""
