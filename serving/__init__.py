"""SavedModels in a version folder, and servers for them. It knows nothing of the library."""
