"""Try changes to a model or to the compiler, each in a process of its own, to explain a failure or to gain speed."""
