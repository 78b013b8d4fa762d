"""The one DeepSpeed loop that trains every transformer, and its place on Ray Train."""
