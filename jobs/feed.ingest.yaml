kind: feed.ingest
timeout: 1h
# Each holds one whole source in memory.
concurrency: 4
retry: { attempts: 10, first: 1s, factor: 2, max: 10m }
retention: 30d
