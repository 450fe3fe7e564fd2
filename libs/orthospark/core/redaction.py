"""Keeping credentials out of messages."""

import re

_USER_INFO = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?\S*")


def without_credentials(text: str) -> str:
    """The text with the user, password and query of each address in it removed."""
    return _QUERY.sub(r"\1", _USER_INFO.sub("", text))
