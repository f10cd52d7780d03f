"""The experiments of the two papers behind fewrisk. docs/papers.md has their results."""
