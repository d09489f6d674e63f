"""An OpenAI-compatible HTTP server for one engine. It translates JSON, and the engine decodes.

`launcher` starts it. A request passes `middleware` and reaches a route in `app`. `requests` parses
its body, with `messages`, `tools` and `grammars`. `completions` hands it to the engine on the
threads of `queue`, and `responses` turns the engine's deltas into JSON. `responses_api` has the
parser and the JSON of OpenAI's Responses API, which takes the same path.
"""
