"""`dsagent mcp`: the terminal's commands as tools for a coding agent."""
