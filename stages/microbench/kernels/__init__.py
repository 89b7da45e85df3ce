"""The built-in kernels, one a file. docs/kernels.md says what a file holds."""
