base_url: https://payments.example.com
request:
  path: /v1/payments
  query: { limit: 500 }
records: data
paging: { by: cursor, parameter: after, from: next_cursor }
incremental: { parameter: updated_since, field: updated_at }
