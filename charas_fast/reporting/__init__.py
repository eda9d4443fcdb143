"""From judged mentions to a ranking of aspects, as a page and as a table. Nothing here imports torch."""
