"""The ops of each dialect."""
