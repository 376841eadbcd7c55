"""From tables back to trees."""
