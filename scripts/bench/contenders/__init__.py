"""The engines under test. Peers are installed under build/ and run in their own processes."""
