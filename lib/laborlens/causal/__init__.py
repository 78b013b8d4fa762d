"""The effect of AI intensity on the mix of tasks that firms hire for."""
