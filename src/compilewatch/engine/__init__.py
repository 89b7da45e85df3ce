"""The library under the stages: it checks, times and diagnoses compiled code. Start reading at check.py.

    watch/      what runs inside a user's program
    search/     finds the layer, the culprit, the line and a workaround
    scripts/    writes repros, model files, minimal scripts and saved calls
    replay/     runs a watched call or graph again in eager, without affecting the program
    graphs/     records and prints graphs
    measuring/  timing, profiles and coverage
    checking/   the accuracy rule, and its use on loops, generation and ranks
    subjects/   functions, models and workloads
    compile/    applies a variant
    devices/    all that differs between a CPU and a GPU
    process/    phases, which give a failure its status; threads; the device lock
    internals/  every use of a private torch API

It knows nothing of cases, jobs or records. docs/architecture.md explains its main classes.
"""
