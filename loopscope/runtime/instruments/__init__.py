"""Notes what happens inside the tasks of a run: timings, model calls, output and failures."""
