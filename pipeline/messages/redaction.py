"""Keeping credentials and signed query strings out of shards, messages and logs."""

import re

_URL = re.compile(r"\b(?:https?|socks\w*)://[^\s'\"]+", re.IGNORECASE)
# These say which video is meant. Any other parameter may be a secret.
_HARMLESS_PARAMETERS = ("v=", "id=")


def redact_url(url: str) -> str:
    if not _URL.match(url):
        return url
    address, _, fragment = re.sub(r"(?<=://)[^/?#]*@", "", url, count=1).partition("#")
    address, _, query = address.partition("?")
    query = "&".join(part for part in query.split("&") if part.startswith(_HARMLESS_PARAMETERS))
    anchor = f"#{fragment}" if fragment and "=" not in fragment else ""
    return f"{address}?{query}{anchor}" if query else f"{address}{anchor}"


def redact(text: str) -> str:
    return _URL.sub(lambda url: redact_url(url[0]), text)
