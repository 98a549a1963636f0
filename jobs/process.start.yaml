kind: process.start
timeout: 1m
concurrency: 8
retry: { attempts: 20, first: 1s, factor: 2, max: 5m }
retention: 7d
