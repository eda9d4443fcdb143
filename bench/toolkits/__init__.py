"""Other ABSA toolkits, each timed by a standalone script in an environment of its own."""
