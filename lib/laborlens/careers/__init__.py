"""Work histories, and models of the next occupation."""
