"""`watch --compile`: check the calls of code that the program runs eagerly."""
