kind: ledger.export
timeout: 1h
concurrency: 2
retry: { attempts: 3, first: 1s, factor: 4, max: 1m }
retention: 30d
