"""Stage 3: a formula as a union of cases (disjunctive normal form). Start at `exact`."""
