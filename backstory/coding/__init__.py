"""The hook for Claude Code and Codex.

It starts anew for every prompt, so it imports neither the client nor protobuf: loading those takes
several times as long as all of its work.
"""
