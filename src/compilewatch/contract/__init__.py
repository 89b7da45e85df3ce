"""What the host and the stages agree on. Imports nothing but pydantic."""
