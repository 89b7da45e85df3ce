"""Record the graphs that Dynamo captures from a model, as plain data that the parent process can search."""
