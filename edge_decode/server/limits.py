"""Every limit of the server, in one record."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    queue: int = 64
    """The requests in hand at once, the one that the model works on included."""
    compile_seconds: float = 20.0
    """To compile the grammars of one request, and again for their work during each answer."""
    max_tokens: int = 1024
    """Of each answer: the default, and the most that a request gets."""
    answer_seconds: float = 30.0
    """For which one request may hold the model, since all others wait meanwhile."""
    body_bytes: int = 2 << 20
    client_seconds: float = 30.0
    """For a client to send its whole body, or to take the next piece of a stream."""
    head_seconds: float = 10.0
    """For a new connection to send the head of its first request."""
    idle_seconds: int = 75
    """And of each later one. Clients and proxies drop a connection sooner than this."""
    connections: int = 1024
    """Open at once, or half of the files that the process may open, if that is less."""
    drain_seconds: int = 60
    """For the requests in hand to finish, once the server is told to stop."""


MAX_CHOICES = 16
"""The answers to one request: `n` for each of its prompts."""
MAX_TOP_LOGPROBS = 20
