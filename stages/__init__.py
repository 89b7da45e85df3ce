"""What runs beside torch. Needs only torch, pydantic and the contract."""
