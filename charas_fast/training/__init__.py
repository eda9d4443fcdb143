"""From labelled data to a saved model. `job.train` is the way in."""
