"""The subcommands, grouped by task. None of these modules imports the library at its top."""
