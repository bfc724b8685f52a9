"""The RPC handlers, by topic."""
