"""Short cuts for big data. Each is tested against its exact form, and moves no interval by more than 1%."""
