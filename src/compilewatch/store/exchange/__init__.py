"""Histories in other people's formats: reading them into the journal, and writing ours out."""
