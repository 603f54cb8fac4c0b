"""Facts about loop IR that passes rely on."""
