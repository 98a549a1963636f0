create table feeds (
    id bigint generated always as identity primary key,
    organization_id bigint not null references organizations,
    name text not null,
    connector text not null,
    account_id uuid not null,
    -- Null where the source has several, or no money at all.
    currency text,
    kind text not null check (kind in ('account', 'card')),
    income_account text not null,
    expense_account text not null,
    config jsonb not null,
    sealed_credentials bytea,
    -- The name of a set in pipelines.yaml.
    shared_credentials text,
    -- Its connector calls an API.
    remote boolean not null,
    link_id text,
    sealed_cursor bytea,
    sealed_token bytea,
    -- What a person must do before it can be pulled again.
    attention_code text,
    attention text,
    declared boolean not null,
    -- What the connector has learned from the feed's earlier sources.
    memory jsonb not null default '{}',
    -- What people have said of the columns of layouts that were not recognized.
    mappings jsonb not null default '[]',
    last_sync_at timestamptz,
    unique (organization_id, name),
    unique (organization_id, id),
    foreign key (organization_id, account_id) references accounts (organization_id, id)
);

-- The bytes of every file or request that was imported, once per organization.
create table sources (
    organization_id bigint not null references organizations,
    sha256 bytea not null,
    size bigint not null,
    primary key (organization_id, sha256)
);

create table source_chunks (
    organization_id bigint not null,
    sha256 bytea not null,
    position integer not null,
    bytes bytea not null,
    primary key (organization_id, sha256, position),
    foreign key (organization_id, sha256) references sources
);
-- The default compression takes longer than reading the file does.
alter table source_chunks alter column bytes set storage external;

create table held_files (
    id uuid primary key,
    organization_id bigint not null,
    feed_id bigint not null,
    name text not null,
    bytes bytea not null,
    created_at timestamptz not null default now(),
    foreign key (organization_id, feed_id) references feeds (organization_id, id)
);
alter table held_files alter column bytes set storage external;

create table imports (
    id uuid primary key,
    organization_id bigint not null,
    feed_id bigint not null,
    account_id uuid not null,
    run_id uuid references runs on delete set null,
    connector text not null,
    name text not null,
    sha256 bytea not null,
    options jsonb not null,
    reprocesses uuid unique references imports,
    -- The feed's settings when the source was read, and what the connector made of it.
    feed_settings jsonb,
    summary jsonb,
    refusal jsonb,
    -- Names its layout: two sources of one form write a movement in the same way.
    form text,
    first_day date,
    last_day date,
    -- The bank's balance before `opening_day`.
    opening numeric,
    opening_day date,
    -- Rows are staged and then posted in order, in batches. The two cursors count those that are done.
    row_count integer,
    staged_through integer not null default 0,
    posted_through integer not null default 0,
    staged integer not null default 0,
    duplicates integer not null default 0,
    unreadable integer not null default 0,
    skipped integer not null default 0,
    pending integer not null default 0,
    in_review integer not null default 0,
    corrected integer not null default 0,
    undone_at timestamptz,
    undone_by text,
    posted integer not null default 0,
    created_at timestamptz not null default now(),
    check (posted_through <= staged_through and staged_through <= coalesce(row_count, 0)),
    check (staged + duplicates + unreadable + skipped + pending + in_review + corrected = staged_through),
    foreign key (organization_id, feed_id) references feeds (organization_id, id),
    foreign key (organization_id, sha256) references sources
);
create index on imports (organization_id, id);
create index on imports (feed_id, sha256);
create index on imports (run_id);
create index on imports (feed_id, account_id, id);
create index on imports (account_id, opening_day) where opening_day is not null;

-- The bank's balance at the end of a posting day, as one source stated it.
create table stated_balances (
    organization_id bigint not null,
    account_id uuid not null,
    date date not null,
    import_id uuid not null,
    amount numeric not null,
    primary key (account_id, date, import_id)
);

create table opening_balances (
    account_id uuid primary key,
    organization_id bigint not null,
    entry_id uuid not null,
    date date not null,
    amount numeric not null,
    foreign key (organization_id, account_id) references accounts (organization_id, id)
);

-- Locked by whatever changes an account's movements. A plan made at an earlier revision is stale.
create table account_revisions (
    account_id uuid primary key,
    organization_id bigint not null,
    revision bigint not null default 0,
    foreign key (organization_id, account_id) references accounts (organization_id, id)
);

-- What happened in an account. It is in the books once the journal has an entry with the id `entry_id`.
-- A row with `same_as` has no entry: it is another source's wording of that movement or, `in_review`, it may be.
create table movements (
    id uuid primary key,
    organization_id bigint not null,
    feed_id bigint not null,
    account_id uuid not null,
    entry_id uuid,
    same_as uuid,
    -- The import that saw it first.
    import_id uuid not null,
    -- Of its row in that import.
    source_position integer,
    date date not null,
    post_date date,
    -- Tells apart equal movements, which share `hash`: the protocol's hash without its sequence suffix.
    sequence integer not null,
    instalment integer,
    in_review boolean not null,
    -- Its creation was told under an earlier entry.
    announced boolean not null default false,
    -- A person voided its entry. It keeps its identity, so that no import brings it back.
    dismissed boolean not null default false,
    -- Its source has corrected it, so its entries may have other words.
    revised boolean not null default false,
    hash bytea not null,
    amount numeric not null check (amount <> 0),
    -- The running balance after it.
    balance numeric,
    currency text not null,
    description text not null,
    counterparty text,
    reference text,
    source_id text,
    posting_error text,
    -- Set once it has been reclassified. Until then its entry says.
    category_id uuid,
    category_source text check (category_source in ('rule', 'manual', 'transfer')),
    party text,
    voided_at timestamptz,
    check ((entry_id is null) = (same_as is not null))
);
-- The hash holds the date too; leading with it keeps an import's keys together. The amount adds the direction,
-- and the decimals past the two that the hash has.
create unique index movements_identity on movements (account_id, date, hash, amount, sequence) where voided_at is null;
create index on movements (import_id) where posting_error is not null;
create index on movements (same_as) where same_as is not null;
create index on movements (organization_id) where revised;

-- For the journal's search: what a source now calls the thing that an entry books.
create view rewordings as select organization_id, id as source_ref, description, counterparty from movements where revised;

create table reviews (
    id uuid primary key references movements,
    organization_id bigint not null references organizations,
    candidate_id uuid not null references movements,
    reason text not null,
    answer text check (answer in ('same', 'different')),
    answered_by text,
    answered_at timestamptz
);
create index on reviews (organization_id, id) where answer is null;
create index on reviews (candidate_id);

-- An id given by an API decides which movement a row is.
create table source_ids (
    organization_id bigint not null,
    feed_id bigint not null,
    account_id uuid not null,
    source_id text collate "C" not null,
    movement_id uuid not null,
    -- As the feed last gave them.
    date date not null,
    post_date date not null,
    amount numeric not null,
    -- Of all that it said, or null once it took the movement back.
    digest bigint,
    import_id uuid not null,
    -- The source now uses other ids.
    retired boolean not null default false,
    -- The last sync found it nowhere.
    missed boolean not null default false,
    primary key (feed_id, account_id, source_id)
);
create index on source_ids (movement_id, feed_id);
create index on source_ids (feed_id, account_id) where missed;

-- What one import saw: the protocol's raw entries. Several may vouch for one movement.
create table source_rows (
    organization_id bigint not null,
    import_id uuid not null,
    position integer not null,
    line integer not null,
    movement_id uuid,
    status text not null,
    -- The reason for its status, where that is not plain.
    note text,
    raw json not null,
    primary key (import_id, position),
    -- A staged or duplicate row with no movement is an event that is not money.
    check (case when movement_id is null then status in ('staged', 'duplicate', 'error', 'skipped', 'pending')
                else status in ('staged', 'duplicate', 'review', 'corrected') end)
);
create index on source_rows (movement_id) where status in ('duplicate', 'review');
create index on source_rows (import_id, position) where status = 'error';

-- Stands in for foreign keys on the bulk tables. Each gets a function of its own, whose plans can be kept.
do $make$
declare
    made record;
begin
    for made in
        select child, string_agg(format($check$
            if exists (select from (select distinct organization_id, %2$I as id from added where %2$I is not null) child
                       where (select organization_id from %3$I where id = child.id) is distinct from child.organization_id) then
                raise foreign_key_violation using message = '%1$s.%2$s is not in this organization''s %3$s';
            end if;$check$, child, key, parent), '') as checks
        from (values ('movements', 'feed_id', 'feeds'), ('movements', 'account_id', 'accounts'),
                     ('movements', 'import_id', 'imports'),
                     ('source_ids', 'feed_id', 'feeds'), ('source_ids', 'movement_id', 'movements'),
                     ('source_rows', 'import_id', 'imports'), ('source_rows', 'movement_id', 'movements'),
                     ('stated_balances', 'account_id', 'accounts'), ('stated_balances', 'import_id', 'imports')
             ) as keys (child, key, parent)
        group by child
    loop
        execute format($trigger$
            create function %1$s_have_parents() returns trigger language plpgsql set jit = off set enable_seqscan = off as $$
            begin %2$s return null; end $$;
            create trigger parents after insert on %1$s referencing new table as added
                for each statement execute function %1$s_have_parents()$trigger$, made.child, made.checks);
    end loop;
end $make$;

create trigger permanent before delete or truncate on feeds execute function refuse_change();
create trigger permanent before delete or truncate on imports execute function refuse_change();
create trigger permanent before delete or truncate on movements execute function refuse_change();
create trigger permanent before delete or truncate on source_rows execute function refuse_change();
create trigger settled before update on source_rows for each row when (old.status <> 'review')
    execute function refuse_change();
