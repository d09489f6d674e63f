"""Tools that build, check and measure bundles. Answering a request needs none of them."""
