kind: process.call
# A destination has three quarters of this to answer.
timeout: 40s
# For all destinations together. Each gets 32 at once from a worker, and more only while it answers quickly.
concurrency: 512
# Some six minutes in all. A task's own `failedJobRetryTimeCycle` replaces this.
retry: { attempts: 6, first: 1s, factor: 4, max: 1h }
retention: 7d
