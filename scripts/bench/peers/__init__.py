"""The other engines: installed under build/ on first use, and run in processes of their own."""
