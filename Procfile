release: PATH="$PATH:target/release" exec habilitalo migrate --require-database-url
web: PATH="$PATH:target/release" exec habilitalo serve --require-database-url --no-workers --listen "${HABILITALO_HOST:-0.0.0.0}:${PORT:-8080}"
worker: PATH="$PATH:target/release" exec habilitalo worker --require-database-url
