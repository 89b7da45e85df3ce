"""What people read: query results, reports and progress."""
