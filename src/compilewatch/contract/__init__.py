"""The types that the host and the stages share: the config, plans, jobs, records, and four registries.

The host is the process that plans a run and stores its results. It never imports torch. The stages run beside torch,
often in a container. Both import this package, so it needs only pydantic.

The registries are stages.py, workloads.py, devices.py and metrics.py. Each says how to add to it.
"""
