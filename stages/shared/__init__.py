"""What several stages do between the contract and the engine: they read a `Job`, and write records."""
