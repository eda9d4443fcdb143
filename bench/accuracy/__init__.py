"""The papers' experiments, run with the product's own training code. docs/accuracy.md has the results."""
