kind: noop
timeout: 1h
concurrency: 4000
retention: 1d
