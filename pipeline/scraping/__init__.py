"""A scrape without Ray: its plan, pace and accounts, and one video's fetching and encoding."""
