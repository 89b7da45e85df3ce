"""The stages: the code that runs beside torch, often in a container. It needs only torch, pydantic and the contract.

Each stage is the module or package that has its name. No stage imports another; what they share is in the engine,
in isolation/ and in sources/.
"""
