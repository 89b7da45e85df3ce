"""Cut a captured graph down to the smallest standalone script that still shows the fault."""
