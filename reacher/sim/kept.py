"""Robot models from users' files, by checksum. A run keeps its own, and offers it here."""

import hashlib

_MODELS: dict[str, str] = {}


def remember(text: str) -> str:
    checksum = hashlib.sha256(text.encode()).hexdigest()
    _MODELS[checksum] = text
    return checksum


def recall(checksum: str) -> str | None:
    return _MODELS.get(checksum)
