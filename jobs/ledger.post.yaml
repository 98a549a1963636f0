kind: ledger.post
timeout: 1h
concurrency: 4
retry: { attempts: 10, first: 1s, factor: 2, max: 10m }
retention: 30d
