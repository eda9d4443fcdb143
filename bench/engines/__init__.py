"""The int8 engine against pair classifiers in int8 on other runtimes."""
