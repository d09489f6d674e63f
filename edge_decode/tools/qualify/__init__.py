"""`edge-decode qualify`: checks a bundle's logits, node placement and speed on a device."""
