"""How the host reaches a runtime: in its own process, or in a worker under the user's interpreter."""
