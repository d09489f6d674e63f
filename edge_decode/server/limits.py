"""The server's limits. The command line shows their defaults, so this imports nothing slow."""

from dataclasses import dataclass

MAX_CHOICES = 16
"""The most answers that one request may ask for: `n` times the number of prompts."""
MAX_TOP_LOGPROBS = 20


@dataclass(frozen=True)
class ServerLimits:
    queue: int = 64
    """The most requests that may be waiting or running at once."""
    compile_seconds: float = 20.0
    """How long the grammars of one request may take to compile."""
    max_tokens: int = 1024
    """The default and the maximum length of an answer."""
    answer_seconds: float = 30.0
    """How long one request may use the model. All others wait meanwhile."""
    body_bytes: int = 2 << 20
    client_seconds: float = 30.0
    """How long a client may take to send its body, or to read the next event of a stream."""
    head_seconds: float = 10.0
    """How long a new connection may take to send the headers of its first request."""
    idle_seconds: int = 75
    """How long a connection is kept alive between requests. Clients and proxies give up sooner."""
    connections: int = 1024
    """The most open connections. It is lowered to half of the process's file descriptor limit."""
    drain_seconds: int = 60
    """How long accepted requests may take to finish once the server is told to stop."""
