"""Files, the terminal, devices and processes."""
