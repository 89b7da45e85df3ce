"""The process in which a check or a timing runs: its phases, threads, memory and turn on the device."""
