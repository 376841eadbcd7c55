"""From source files to typed rows. Each file is flattened without regard to any other."""
