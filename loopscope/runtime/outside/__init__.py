"""All that enters a task from outside, besides models and tools: it is recorded, and served to a replay."""
