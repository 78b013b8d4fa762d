"""From the files of one or more surveys to one clean table of person-years."""
