"""Keeping credentials out of messages."""

import re

_HOST_AND_PORT = r"(?:localhost|[\w-]+(?:\.[\w-]+)+|\[[^\]\s]+\]):\d+(?![^\s/]*@)(?![^\s/?,;:.)'\"])"
# A password that is not percent-encoded may hold anything, so it runs to the line's last @ before the next address.
_WITH_PASSWORD = rf"(?!{_HOST_AND_PORT})[^\s/:]*:(?!\s)(?:(?!://).)*@"
_USER_INFO = re.compile(rf"(?<=://)(?:{_WITH_PASSWORD}|[^/\s]*@)")
_QUERY = re.compile(r"(://[^\s?]*)\?\S*")


def without_credentials(text: str) -> str:
    """The text with the user, password and query of each address in it removed."""
    return _QUERY.sub(r"\1", _USER_INFO.sub("", text))
