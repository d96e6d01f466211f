"""SavedModels in a version folder, and gRPC in front of them. It knows nothing of the library."""
