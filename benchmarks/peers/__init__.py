"""The other model servers, each in an environment of its own. servers/ holds the code that they run."""
