"""An OpenAI-compatible HTTP server for one engine. It translates JSON, and the engine decodes.

`launcher` starts it. A request passes `middleware` and reaches a route in `app`. `requests` parses
its body, `completions` hands it to the engine on the threads of `queue`, and `responses` turns the
engine's deltas into JSON.
"""
