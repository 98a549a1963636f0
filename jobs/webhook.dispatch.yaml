kind: webhook.dispatch
timeout: 5m
concurrency: 2
retry: { attempts: 100, first: 1s, factor: 2, max: 10m }
retention: 1d
