"""Whether a bundle runs as it should on a device: its logits, where its nodes run, its speed."""
