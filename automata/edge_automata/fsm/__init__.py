"""Compiles the rules of the IR to minimal DFAs over bytes, whose edges may call other rules.

The pipeline is `nfa`, `subsets`, `minimization`, `utf8`, and `rules` runs it for each rule. Then
`plan` finds the shortest way to finish from each state.
"""
