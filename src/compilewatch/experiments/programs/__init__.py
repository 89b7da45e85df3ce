"""Compare two runs of a whole program: where do their numbers first part?"""
