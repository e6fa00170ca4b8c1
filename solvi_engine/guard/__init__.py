"""An agent proposes a tool call, code decides, and a person approves what code cannot."""
