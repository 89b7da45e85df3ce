"""The stages: the code that runs beside torch, often in a container. It needs only torch, pydantic and the contract.

Each stage is the module or package that has its name. No stage imports another; the work is done by the engine,
and what they share besides is in isolation/, sources/ and shared/.
"""
