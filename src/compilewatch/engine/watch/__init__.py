"""The code that `watch` injects into the user's program. It needs only torch and the standard library.

startup/sitecustomize.py installs it when the program imports Dynamo. Every call of a compiled function then goes
through `Watcher` in watcher.py. To check a call, it:

1. copies everything that the function can reach (recorded_call.py, copier.py);
2. replays the call eagerly on that copy, kept from affecting anything else (shared_names.py, containment.py);
3. lets the real call run, and compares the two by the accuracy stage's rule (call_check.py);
4. does the same for the gradients, when the program's own backward pass has computed them (backward_tap.py).
"""
