"""From a request to a job: its grammar compiled and bound, and its prompt fitted to the context."""
