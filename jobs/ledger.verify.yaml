kind: ledger.verify
timeout: 1h
concurrency: 2
retry: { attempts: 3, first: 5s, factor: 4, max: 10m }
retention: 30d
