collect_ignore = ["project"]  # its tests are the reader's, and a guide runs them
