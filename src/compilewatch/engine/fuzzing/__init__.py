"""Generate small programs, check many in one compile, and reduce those that fail. Start reading at program.py."""
