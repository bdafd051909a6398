"""The cellcut daemon and command line."""
