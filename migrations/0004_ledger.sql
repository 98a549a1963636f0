-- Entries and lines arrive by the thousand, so they are checked once per statement instead of by foreign keys.

-- One row per organization. Every ledger write locks it first.
create table ledgers (
    organization_id bigint primary key references organizations,
    last_entry bigint not null default 0,
    last_entry_with_lines bigint not null default 0,
    -- No figure up to this day may change.
    closed_through date
);

create table closings (
    organization_id bigint not null references organizations,
    closed_through date,
    previously date,
    reason text,
    changed_by text,
    changed_at timestamptz not null default clock_timestamp()
);
create index on closings (organization_id, changed_at);

-- Entries that have no number yet, as the API shows them.
create table drafts (id uuid primary key, organization_id bigint not null references organizations, entry jsonb not null);
create index on drafts (organization_id, id);

-- The files that `ledger.export` jobs made.
create table export_chunks (
    organization_id bigint not null references organizations,
    job_id uuid not null,
    start bigint not null,
    bytes bytea not null,
    created_at timestamptz not null default now(),
    primary key (organization_id, job_id, start)
);

-- For searching. The same in any database locale. Most texts are ASCII, and `translate` is slow.
create function folded(text) returns text language sql immutable
    return case when octet_length($1) = length($1) then lower($1 collate "C") collate "default"
        else lower(translate($1, 'ÁÀÂÃÄÉÈÊËÍÌÎÏÓÒÔÕÖÚÙÛÜÑÇáàâãäéèêëíìîïóòôõöúùûüñç', 'aaaaaeeeeiiiiooooouuuuncaaaaaeeeeiiiiooooouuuunc')) end;

create table accounts (
    id uuid primary key,
    organization_id bigint not null references organizations,
    name text collate "C" not null,
    nature text not null check (nature in ('debit_normal', 'credit_normal')),
    class text not null check (class in ('asset', 'liability', 'equity', 'income', 'expense')),
    -- Null for an account that takes any currency, such as a category.
    currency text,
    unique (organization_id, name),
    unique (organization_id, id)
);

create table journal_entries (
    organization_id bigint not null,
    number bigint not null,
    id uuid not null unique,
    date date not null,
    post_date date not null,
    created_at timestamptz not null default now(),
    source_ref uuid,
    source_type text not null,
    description text not null,
    counterparty text,
    -- Its own date, if that was in a closed period.
    original_date date,
    created_by text,
    primary key (organization_id, number)
);
create index on journal_entries (source_ref) where source_type = 'reclassification';

create table journal_lines (
    organization_id bigint not null,
    entry_number bigint not null,
    account_id uuid not null,
    -- The entry's dates, repeated so that an account's lines can be read and summed by themselves.
    date date not null,
    post_date date not null,
    position smallint not null,
    -- A debit is positive and a credit negative.
    amount numeric not null check (amount <> 0),
    currency text not null,
    -- Its own description, counterparty, category and owner.
    details jsonb,
    primary key (organization_id, entry_number, position)
);
create index on journal_lines (account_id, date, entry_number);

-- A voided entry keeps its number and its lines, and counts in no balance.
create table journal_voids (
    organization_id bigint not null,
    entry_number bigint not null,
    reason text not null,
    voided_by text,
    voided_at timestamptz not null default now(),
    -- In a closed period it still counts, and this entry undoes it.
    reversal_id uuid,
    primary key (organization_id, entry_number),
    foreign key (organization_id, entry_number) references journal_entries
);

-- Sums of the lines, kept by trigger, so that a balance does not read the journal.
create table account_days (
    organization_id bigint not null,
    account_id uuid not null,
    date date not null,
    currency text not null,
    debits numeric not null,
    credits numeric not null,
    voided_debits numeric not null,
    voided_credits numeric not null,
    -- Debits less credits by posting date, which is what a bank's balance follows.
    posted numeric not null,
    primary key (organization_id, account_id, currency, date)
);

-- The same by month, so that a balance reads few rows however long the history is.
create table account_months (like account_days including all);

create type day_sums as (
    organization_id bigint, account_id uuid, currency text, date date, post_date date, debits numeric, credits numeric
);

create function add_to_days(sums day_sums[], voiding boolean) returns setof account_days language plpgsql as $$
begin
    return query
    with change as (
        select organization_id, account_id, day, currency, sum(debit) * sign as debits, sum(credit) * sign as credits,
               sum(debit) * voiding::int as voided_debits, sum(credit) * voiding::int as voided_credits, sum(net) * sign as posted
        from unnest(sums), lateral (values (date, debits, credits, 0), (post_date, 0, 0, debits - credits)) as part (day, debit, credit, net),
             (values (case when voiding then -1 else 1 end)) as direction (sign)
        group by organization_id, account_id, day, currency, sign),
    months as (
        insert into account_months as kept
        select organization_id, account_id, date_trunc('month', day::timestamp), currency, sum(debits), sum(credits),
               sum(voided_debits), sum(voided_credits), sum(posted)
        from change group by 1, 2, 3, 4
        on conflict (organization_id, account_id, currency, date) do update
        set debits = kept.debits + excluded.debits, credits = kept.credits + excluded.credits, posted = kept.posted + excluded.posted,
            voided_debits = kept.voided_debits + excluded.voided_debits, voided_credits = kept.voided_credits + excluded.voided_credits)
    insert into account_days as kept table change
    on conflict (organization_id, account_id, currency, date) do update
    set debits = kept.debits + excluded.debits, credits = kept.credits + excluded.credits, posted = kept.posted + excluded.posted,
        voided_debits = kept.voided_debits + excluded.voided_debits, voided_credits = kept.voided_credits + excluded.voided_credits
    returning *;
end $$;

create function require_open(organization bigint, day date) returns void language plpgsql as $$
begin
    if day <= (select closed_through from ledgers where organization_id = organization) then
        raise check_violation using message = format('%s is in a closed period', day);
    end if;
end $$;

create function entries_voided() returns trigger language plpgsql set jit = off as $$
declare
    sums day_sums[] := array(
        select row(organization_id, account_id, currency, date, post_date, sum(greatest(amount, 0)), sum(greatest(-amount, 0)))::day_sums
        from added join journal_lines using (organization_id, entry_number) where reversal_id is null
        group by organization_id, account_id, currency, date, post_date);
begin
    perform require_open(organization_id, min(date)) from unnest(sums) group by organization_id;
    perform add_to_days(sums, true);
    return null;
end $$;

create function entries_added() returns trigger language plpgsql set jit = off as $$
declare
    batch record;
begin
    for batch in select organization_id, min(number) as first, max(number) as last, count(*), min(date) as day from added group by 1 loop
        perform require_open(batch.organization_id, batch.day);
        update ledgers set last_entry = batch.last
        where organization_id = batch.organization_id and last_entry = batch.first - 1;
        if not found or batch.count <> batch.last - batch.first + 1 then
            raise check_violation using message = 'entry numbers must follow the last one, with no gap';
        end if;
    end loop;
    return null;
end $$;

-- All the lines of an entry arrive in one statement, and only entries that have none yet can get any.
create function lines_added() returns trigger language plpgsql set jit = off as $$
declare
    batch record;
begin
    for batch in
        select organization_id, min(entry_number) as first, max(entry_number) as last, count(distinct entry_number),
               min(entry_number) filter (where total <> 0) as unbalanced
        from (select organization_id, entry_number, sum(amount) as total from added
              group by organization_id, entry_number, currency) totals
        group by 1
    loop
        if batch.unbalanced is not null then
            raise check_violation using message = format('entry %s does not balance', batch.unbalanced);
        end if;
        update ledgers set last_entry_with_lines = batch.last
        where organization_id = batch.organization_id and last_entry_with_lines = batch.first - 1
          and last_entry >= batch.last;
        if not found or batch.count <> batch.last - batch.first + 1 then
            raise check_violation using message = 'lines must belong to the entries that were just added';
        end if;
    end loop;
    for batch in
        with sums as (
            select organization_id, account_id, currency, date, post_date,
                   sum(greatest(amount, 0)) as debits, sum(greatest(-amount, 0)) as credits
            from added group by 1, 2, 3, 4, 5)
        select * from (select distinct organization_id, account_id, currency
                       from add_to_days(array(select row(sums.*)::day_sums from sums), false)) used
        where not exists (select from accounts where id = used.account_id and organization_id = used.organization_id
                          and coalesce(currency, used.currency) = used.currency)
    loop
        raise foreign_key_violation using
            message = format('%s is not an account of this organization that takes %s', batch.account_id, batch.currency);
    end loop;
    return null;
end $$;

create function every_entry_has_lines() returns trigger language plpgsql as $$
begin
    if exists (select from ledgers where organization_id = new.organization_id and last_entry <> last_entry_with_lines) then
        raise check_violation using message = 'an entry must be committed with its lines';
    end if;
    return null;
end $$;

create function refuse_change() returns trigger language plpgsql as $$
begin
    -- The one exception is erasing a whole organization.
    if tg_op = 'DELETE' and current_setting('habilitalo.erasing', true) = 'on' then
        return null;
    end if;
    raise restrict_violation using message = format('%s on %s is not allowed: its rows are permanent', tg_op, tg_table_name);
end $$;

create trigger added after insert on journal_entries referencing new table as added
    for each statement execute function entries_added();
create trigger added after insert on journal_lines referencing new table as added
    for each statement execute function lines_added();
create trigger added after insert on journal_voids referencing new table as added
    for each statement execute function entries_voided();
create trigger permanent before update or delete or truncate on journal_voids execute function refuse_change();
create constraint trigger complete after update of last_entry on ledgers deferrable initially deferred
    for each row execute function every_entry_has_lines();
create trigger permanent before update or delete or truncate on journal_entries execute function refuse_change();
create trigger permanent before update or delete or truncate on journal_lines execute function refuse_change();
create trigger permanent before update of id, organization_id or delete or truncate on accounts
    execute function refuse_change();
create trigger permanent before delete or truncate on ledgers execute function refuse_change();
create trigger permanent before update or delete or truncate on closings execute function refuse_change();
