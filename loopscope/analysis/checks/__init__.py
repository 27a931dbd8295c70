"""One module for each family of findings. `analysis/families.py` gathers these names from every one:

KINDS           the fix and level of each code
STEP_CHECKS     functions of (history, step), for what the work that made a step reveals
WORK_CHECKS     functions of a `Work`, for the calls and questions of the tasks that ran from a step
FAILURE_CHECKS  functions of (history, step, failure), for work that began at a step and raised

A check yields findings. It runs at every step of every run, so it must not walk the whole branch each time.
"""
