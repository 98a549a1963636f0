kind: webhook.deliver
# A receiver has three quarters of this to answer.
timeout: 20s
# For all endpoints together. No endpoint gets more than 32 connections from one worker.
concurrency: 4000
# About a day in all.
retry: { attempts: 10, first: 1s, factor: 4, max: 24h }
retention: 7d
