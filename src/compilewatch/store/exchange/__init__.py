"""Read histories in other people's formats into the journal."""
