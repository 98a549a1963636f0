kind: feed.poll
timeout: 1h
concurrency: 8
# About a day in all.
retry: { attempts: 25, first: 1s, factor: 2, max: 2h }
retention: 30d
