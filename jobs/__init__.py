"""The jobs, each a script that also runs under `ray job submit`."""
