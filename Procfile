release: habilitalo migrate --require-database-url
worker: habilitalo worker --require-database-url
