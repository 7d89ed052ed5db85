"""The `nightrec` command. Commands import what is slow to load themselves, so that `--help` is quick."""
