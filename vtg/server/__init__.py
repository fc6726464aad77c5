"""Storage, jobs, quotas and routes of the web app."""
