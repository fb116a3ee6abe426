"""Each module measures some of the targets: `measure(run) -> Report`."""
