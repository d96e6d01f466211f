"""What each stage of a run decides. The components and the command `train` both call these."""
