"""The two steps of a scrape for one video, without Ray: fetching it and encoding it."""
