"""Stage 2: a schema as a boolean formula. `reader` builds it from `nodes` and `cases`."""
