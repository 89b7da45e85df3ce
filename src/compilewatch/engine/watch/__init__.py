"""The code that `watch` injects into the user's program. It needs only torch and the standard library.

startup/sitecustomize.py starts a `Watcher` (watcher.py) when the program imports Dynamo. Every call of a compiled
function, and every graph that the call runs, then goes through it. There are two kinds of check:

- graph_check.py runs a captured graph in eager. That works everywhere.
- call_check.py replays the function's own Python, where that is known to be harmless. That also sees Dynamo's faults.

Both record their inputs with the package `replay`, run them through reference.py, and compare what noticeable.py
chooses. gradient_check.py does the same for the gradients, when the program's own backward pass computes them.

watcher.py and sampling.py choose the calls. Counts and findings go through reporter.py to the process's log, which the
host's package `watching` turns into a status. A check that cannot go on raises `CannotCheck`, with a reason and a cure.
No exception of ours reaches the program. whole_run.py does the other work that a host can ask for: to run eagerly, to
write a trace for `compare`, to profile some steps, or to compile in another way for `tune`.
"""
