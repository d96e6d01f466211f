"""The characters that stand in for text that must not be translated."""

# Control characters: every vocabulary has them as byte pieces, and real text has no use for them.
PLACEHOLDERS = "\x01\x02\x03\x04\x05\x06\x07\x08"
# Every span of a text is first hidden behind this one. Each sentence then numbers its own.
UNNUMBERED = PLACEHOLDERS[-1]
