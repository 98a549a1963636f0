kind: process.dispatch
timeout: 30m
concurrency: 2
retry: { attempts: 20, first: 1s, factor: 2, max: 5m }
retention: 7d
