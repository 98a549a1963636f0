kind: analysis.run
timeout: 1h
concurrency: 4
retry: { attempts: 5, first: 1s, factor: 4, max: 1h }
retention: 7d
