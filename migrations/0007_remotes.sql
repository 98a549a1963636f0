-- The accounts of a Fintoc link, each with its own account in the ledger.
create table link_accounts (
    organization_id bigint not null,
    feed_id bigint not null,
    account_id uuid not null,
    -- Fintoc's, which a new link changes. What the bank calls the account does not change.
    remote_id text not null,
    identity text not null,
    name text not null,
    institution_id text not null,
    currency text not null,
    balance numeric,
    refreshed_at timestamptz,
    is_stale boolean not null default false,
    -- Chunks have been planned that read all that Fintoc had on this day.
    planned_on date,
    primary key (feed_id, account_id),
    unique (feed_id, identity),
    foreign key (organization_id, feed_id) references feeds (organization_id, id),
    foreign key (organization_id, account_id) references accounts (organization_id, id)
);
create index on link_accounts (remote_id);

-- Posting days to read, `until` excluded. Those of the backfill stay, as its progress.
create table fintoc_chunks (
    id uuid primary key,
    organization_id bigint not null,
    feed_id bigint not null,
    account_id uuid not null,
    since date not null,
    until date,
    backfill boolean not null,
    done_at timestamptz,
    -- Unconfirmed movements, which the next sync must reach back to.
    pending integer not null default 0,
    first_pending date,
    foreign key (feed_id, account_id) references link_accounts
);
create index on fintoc_chunks (feed_id, account_id);

-- Events that a feed has taken and that are not money, so that a repeat adds nothing.
create table seen_events (
    organization_id bigint not null,
    feed_id bigint not null,
    key bytea not null,
    primary key (feed_id, key),
    foreign key (organization_id, feed_id) references feeds (organization_id, id)
);

-- The pace of calls made with one key, shared by all workers. Losing it in a crash does no harm.
create unlogged table paces (
    key bytea primary key,
    next_at timestamptz not null,
    slowdown float8 not null default 1,
    slow_until timestamptz
);
