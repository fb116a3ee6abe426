"""Speed and memory, measured side by side. docs/performance.md says how to run them."""
