"""Run each case in a forked process, so that a crash, a hang or a lack of memory affects only that case's result."""
