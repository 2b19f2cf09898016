"""Python functions to the expressions of a problem file. A function runs on symbols, once for each path through it."""
