"""Stage 4: IR rules that match the JSON text of each case. Start at `values`."""
