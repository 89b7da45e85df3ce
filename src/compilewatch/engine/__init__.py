"""The library under the stages: it checks, times and diagnoses compiled code. docs/architecture.md has a map of it."""
