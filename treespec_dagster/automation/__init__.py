"""The sensors and the schedule, and how they find what is behind."""
