"""The front end for templates, which are fixed text with typed slots such as `{age:int}`."""
