"""Finds values whose meaning the mask has changed, such as 24 for 240 under a maximum of 180.

There are two witnesses. One is what the model writes in the same place with no mask. The other is
the input: the answer has only a part of a number or a name that is in it.
"""

from edge_decode.review.bent.names import check_option
from edge_decode.review.bent.numbers import check_number
from edge_decode.review.bent.strings import check_length, check_pattern

__all__ = ["check_length", "check_number", "check_option", "check_pattern"]
