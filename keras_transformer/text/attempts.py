"""How often the model may read one sentence. The limits on a request's work count on this."""

# As it is written, then with the target terms, and then with placeholders for terms and numbers.
WHOLE_ATTEMPTS = 3
# One more, in parts, if its markup could not be kept.
MAX_ATTEMPTS = WHOLE_ATTEMPTS + 1
