"""Keep passwords and keys out of all that we write. This runs inside watched programs too."""
