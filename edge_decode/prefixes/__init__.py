"""The KV cache of prefixes: kept between requests, or stored in the bundle."""
