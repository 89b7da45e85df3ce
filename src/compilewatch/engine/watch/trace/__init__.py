"""Write down the numbers that reach a program, so that two runs of it can be compared."""
