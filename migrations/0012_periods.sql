alter table imports
    -- The days that the file says it covers, no further than the day of its issue.
    add period_start date,
    add period_end date,
    -- The bank's balance after the last row.
    add closing numeric,
    add closing_day date,
    add check (period_start <= period_end);

update imports i set closing = last.amount, closing_day = last.date
from (select distinct on (import_id) import_id, date, amount from stated_balances order by import_id, date desc) last
where i.id = last.import_id and last.date >= coalesce(i.last_day, last.date);

-- An account's statements, among the many small imports that an API may make.
create index imports_statements on imports (account_id) where connector = 'csv-v1';
-- The entries that people wrote, which may be why an account parts from its bank.
create index journal_entries_by_people on journal_entries (organization_id, post_date) where source_type = 'manual';
create index if not exists journal_entries_clearing on journal_entries (source_ref) where source_type = 'clearing';
