"""One program a file. Each runs in a process of its own, and times one round when asked."""
