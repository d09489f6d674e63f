"""The work of `compile`, `check` and `inspect`. None of it needs a model or its runtime."""
