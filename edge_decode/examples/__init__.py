"""Narrows a request's grammar before the model runs, from labelled examples or tool descriptions.

`guide.py` is the door for a request. `predictor.py` is what `edge-decode teach` fits: a
`classifier` for tools and options, and a `tagger` for values that are copied from the input. Both
read the input through `features`, with the vectors of a sentence `encoder` if the bundle has one.
For a tuned model, `candidates` lists their likely answers, and `ensemble` weighs the two.
"""
