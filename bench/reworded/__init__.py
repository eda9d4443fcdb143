"""Whether a model judges each aspect by its own words: held-out sentences, reworded by rule."""
