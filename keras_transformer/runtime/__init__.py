"""The hardware, the backend's tensor types, and other libraries' private APIs."""
