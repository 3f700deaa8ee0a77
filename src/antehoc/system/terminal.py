"""Users' text, made safe to show."""

import re

# Control characters, which start every escape sequence; line separators and overrides of the writing
# direction, which rearrange a line; and the surrogates that stand for a file name's undecodable bytes.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""One line, in which what a terminal would obey is spelled out, as in `\x1b` and `\n`."""
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
