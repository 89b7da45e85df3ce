"""Run a user's program with the watcher injected, and turn what the watcher logged into a result.

The `watch` command and the watch stage both use this, so like the contract it needs only pydantic.
The watcher itself is in engine/watch/.
"""
