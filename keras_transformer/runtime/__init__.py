"""What the code runs on: the hardware, the backend's tensors, other libraries' private names."""
