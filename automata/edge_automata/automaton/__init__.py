"""From rules of the IR to byte automata with call edges."""
