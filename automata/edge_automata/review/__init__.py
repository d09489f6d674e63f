"""What `check` and `inspect` find out about one grammar."""
