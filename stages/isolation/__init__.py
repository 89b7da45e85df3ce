"""One process per piece of work, so that a crash, a hang or a memory hog costs one row."""
