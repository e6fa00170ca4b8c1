"""The hook for coding agents: it judges a shell command or a use of files before it happens. It runs nothing."""
