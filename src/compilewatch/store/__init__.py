"""The journal, and the database that is published from it."""
