"""The workloads. Each is declared in contract/workloads.py, and implemented here by a `Workload` of that name."""
