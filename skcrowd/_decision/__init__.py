"""What to do and what to claim: the goal and the rule, the value of a vote, accounts and claims.

Import from its modules. `goal`, `rule`, `team`, `accounts` and `identity` load no SciPy, so that
commands which need no model start fast.
"""
