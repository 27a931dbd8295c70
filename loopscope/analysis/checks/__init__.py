"""One module for each family of findings. `analysis/families.py` gathers these names from every one:

KINDS           the fix and level of each code
STEP_CHECKS     functions of (history, step), for what the work that made a step reveals
FAILURE_CHECKS  functions of (history, step, failure), for work that began at a step and raised

A check yields findings. It runs at every step of every run, so it must not walk the whole branch each time.
A replay skips steps that repeat an earlier one. So what a check reads besides states, calls and routes must
be part of a step's manner in `analysis/sieve.py`.
"""
