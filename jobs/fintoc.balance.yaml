kind: fintoc.balance
timeout: 5m
concurrency: 4
retry: { attempts: 5, first: 1s, factor: 4, max: 5m }
retention: 30d
