kind: feed.sync
timeout: 15m
concurrency: 4
# Quick retries, since another worker may see a folder that this one does not.
retry: { attempts: 4, first: 250ms, factor: 2, max: 1m }
retention: 30d
