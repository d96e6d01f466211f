"""Section 5 of the paper: the schedule, the loss, and the training run."""
