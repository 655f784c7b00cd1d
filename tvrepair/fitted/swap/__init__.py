"""The swap on tables: what it learns, and how records reach their people in memory or in parts."""
