"""Where stages run: in containers, or in local subprocesses."""
