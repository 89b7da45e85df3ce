"""From a config to a plan. Everything that can be wrong with a request is found here, before any long work."""
